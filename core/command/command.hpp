// Describes a command line once, for parsing, --help, manual pages and shell completions. Also gives every
// program the same exit statuses.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/model/error.hpp"

namespace tutti {

// `tutti exec` and `tutti run --exit-code` may also exit with their command's code.
enum class ExitStatus : int { done = 0, refused = 1, bad_input = 2, no_broker = 3 };

// Ends the program with this message and exit status. An InputError ends it with `bad_input`, and any other
// exception with `refused`.
class CommandError : public std::runtime_error {
 public:
  CommandError(ExitStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

struct Option {
  std::string name;   // without "--"
  std::string value;  // the value's name in --help, such as FILE; empty for a flag
  std::string help;
  char letter = 0;
  std::string alias;  // another long name, such as sbatch's
};

struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> options;  // every value given, by name
  std::vector<std::string> operands;
  std::map<std::string, std::string, std::less<>> spellings;  // how each was last typed, such as "-N"
  // They came over HTTP, so this process's folder and environment are not their user's.
  bool is_remote = false;

  [[nodiscard]] bool has(std::string_view name) const { return options.contains(name); }
  [[nodiscard]] std::string text(std::string_view name) const;  // the last value, or empty
  [[nodiscard]] std::string required(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
  [[nodiscard]] std::string spelling(std::string_view name) const;  // for error messages

  // Adds the options of `later`, which replace these.
  void take_options(const Arguments& later);

  // Returns the result of `parse` on the option's value, or nothing if the option was not given. If `parse`
  // throws InputError, the option's spelling is put in front of the message.
  template <class Parser>
  auto parsed(std::string_view name, Parser parse) const {
    using Result = std::optional<std::invoke_result_t<Parser, std::string>>;
    try {
      return has(name) ? Result{parse(text(name))} : Result{};
    } catch (const InputError& error) {
      throw InputError(spelling(name) + ": " + error.what());
    }
  }
};

struct Command {
  std::string name;  // as it is typed: "tutti submit"
  // The operands as --help shows them, such as "ID [PART]" or "FILE...". The number of operands that the
  // command accepts is read from this text.
  std::string operands;
  std::string summary;  // one line
  std::string details;
  std::vector<Option> options;  // besides --help, --version and --manual
  std::string other_options;    // what to do instead of giving an option that the command lacks
  std::string example;
  bool options_first = false;  // whatever follows the first operand is an operand
  std::function<ExitStatus(const Arguments&)> run;
  std::vector<Command> subcommands;  // for the manual and completions
};

std::string_view program_version();

// Throws InputError.
Arguments parse_arguments(const Command& command, std::span<const std::string> words);

// Returns the command's own options, followed by --help, --version and, for a whole program, --manual.
std::vector<Option> all_options(const Command& command);

// Returns "submit" for the command "tutti submit".
std::string_view last_word(const Command& command);

std::string help_text(const Command& command);

// Answers --help, --version and --manual, or else runs the command. Throws InputError.
ExitStatus dispatch(const Command& command, std::span<const std::string> words);

// Does the work of a program's main(), and turns an exception into a message and an exit status.
int run_program(const Command& program, int argc, char** argv);

// The value of an environment variable, or empty if it is not set.
std::string environment(const char* name);

}  // namespace tutti

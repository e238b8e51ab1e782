// A command line described once, for parsing, --help, manual pages and shell completions.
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

enum class ExitStatus { done = 0, refused = 1, bad_input = 2, no_broker = 3 };

// Ends a program with a message. Any other exception gives Exit::refused, and InputError Exit::bad_input.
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
  std::string value;  // what its value is called; empty for a flag
  std::string help;
  char letter = 0;
};

struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> options;  // every value given, by name
  std::vector<std::string> operands;

  [[nodiscard]] bool has(std::string_view name) const { return options.contains(name); }
  [[nodiscard]] std::string text(std::string_view name) const;  // the last value, or empty
  [[nodiscard]] std::string required(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;

  // What `parse` makes of the option, if it was given. The option's name is added to its complaint.
  template <class Parser>
  auto parsed(std::string_view name, Parser parse) const {
    using Result = std::optional<std::invoke_result_t<Parser, std::string>>;
    try {
      return has(name) ? Result{parse(text(name))} : Result{};
    } catch (const InputError& error) {
      throw InputError("--" + std::string(name) + ": " + error.what());
    }
  }
};

struct Command {
  std::string name;      // as it is typed: "tutti submit"
  std::string operands;  // "ID [PART]" or "FILE...", which also says how many it takes
  std::string summary;   // one line
  std::string details;
  std::vector<Option> options;  // besides --help, --version and --manual
  std::string example;
  bool options_first = false;  // whatever follows the first operand is an operand
  std::function<ExitStatus(const Arguments&)> run;
  std::vector<Command> subcommands;  // for the manual and completions
};

std::string_view program_version();

// Throws InputError.
Arguments parse_arguments(const Command& command, std::span<const std::string> words);

// With those that every command has.
std::vector<Option> all_options(const Command& command);

// "submit" of "tutti submit"
std::string_view last_word(const Command& command);

std::string help_text(const Command& command);

// Answers --help, --version and --manual, or else runs the command. Throws InputError.
ExitStatus dispatch(const Command& command, std::span<const std::string> words);

// A program's main(): an exception becomes a message and an exit status.
int run_program(const Command& program, int argc, char** argv);

// The value of an environment variable, or empty if it is not set.
std::string environment(const char* name);

}  // namespace tutti

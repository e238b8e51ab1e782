#include "core/command/command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <getopt.h>

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <cstdio>

#include "core/command/manual_page.hpp"
#include "core/formats/suggestion.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr int first_long_code = 256;

[[noreturn]] void refuse_usage(const Command& command, std::string_view cause) {
  throw InputError(fmt::format("{}; see `{} --help`", cause, command.name));
}

[[noreturn]] void refuse_unknown_option(const Command& command, std::string_view option) {
  const auto advice = command.other_options.empty() ? "" : "; " + command.other_options;
  refuse_usage(command, fmt::format("unknown option {}{}", excerpt(option), advice));
}

[[noreturn]] void refuse_option(const Command& command, std::string_view word) {
  if (optopt >= first_long_code) refuse_usage(command, excerpt(word) + " takes no value");
  if (optopt != 0) refuse_unknown_option(command, fmt::format("-{:c}", optopt));
  word = word.substr(0, word.find('='));
  const auto options = all_options(command);
  std::vector<std::string_view> names;
  std::vector<std::string_view> completions;
  for (const auto& option : options) {
    names.push_back(option.name);
    if (!option.alias.empty()) names.push_back(option.alias);
    if (option.name.starts_with(word.substr(2))) completions.push_back(option.name);
  }
  if (completions.size() > 1)
    throw InputError(fmt::format("{} could be --{}", excerpt(word), fmt::join(completions, " or --")));
  if (const auto meant = meant_name(word.substr(2), names))
    throw InputError(fmt::format("unknown option {}; did you mean --{}?", excerpt(word), *meant));
  refuse_unknown_option(command, word);
}

// An option's code is its index plus `first_long_code`. The table points into `options`.
std::vector<option> long_option_table(const std::vector<Option>& options) {
  std::vector<option> table;
  for (int code = first_long_code; const auto& known : options) {
    const int argument = known.value.empty() ? no_argument : required_argument;
    table.push_back({known.name.c_str(), argument, nullptr, code});
    if (!known.alias.empty()) table.push_back({known.alias.c_str(), argument, nullptr, code});
    ++code;
  }
  table.push_back({});
  return table;
}

void check_operands(const Command& command, const std::vector<std::string>& given) {
  const auto names = split(command.operands, ' ');
  if (given.size() < names.size() && !names[given.size()].starts_with('[')) {
    refuse_usage(command, fmt::format("{} is missing", names[given.size()]));
  }
  if (given.size() > names.size() && command.operands.find("...") == std::string::npos) {
    refuse_usage(command, "unexpected argument " + excerpt(given[names.size()]));
  }
}

// If a standard stream is closed, the next file or socket would get its number, and the program's output.
// In its place goes a file that cannot be written either.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

std::string Arguments::text(std::string_view name) const {
  return has(name) ? options.find(name)->second.back() : "";
}

std::string Arguments::required(std::string_view name) const {
  if (!has(name)) throw InputError(fmt::format("--{} is required", name));
  return text(name);
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  return has(name) ? options.find(name)->second : std::vector<std::string>{};
}

std::string Arguments::spelling(std::string_view name) const {
  const auto typed = spellings.find(name);
  return typed != spellings.end() ? typed->second : fmt::format("--{}", name);
}

void Arguments::take_options(const Arguments& later) {
  for (const auto& [name, values] : later.options) {
    options[name] = values;
    spellings[name] = later.spelling(name);
  }
}

std::vector<Option> all_options(const Command& command) {
  auto options = command.options;
  options.push_back({"help", "", "show this help", 'h'});
  options.push_back({"version", "", "show the version"});
  if (last_word(command) == command.name) options.push_back({"manual", "", "print the manual page, for man"});
  return options;
}

std::string_view last_word(const Command& command) { return split(command.name, ' ').back(); }

std::string_view program_version() { return TUTTI_VERSION; }

Arguments parse_arguments(const Command& command, std::span<const std::string> words) {
  const auto options = all_options(command);
  std::string letters = command.options_first ? "+:" : ":";
  for (const auto& known : options) {
    if (known.letter != 0) letters += fmt::format("{}{}", known.letter, known.value.empty() ? "" : ":");
  }
  const auto table = long_option_table(options);

  // getopt reorders the pointers, and leaves the text alone.
  std::vector<char*> argv{const_cast<char*>(command.name.c_str())};
  for (const auto& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  int row = 0;
  const auto next = [&] {
    return getopt_long(static_cast<int>(argv.size()), argv.data(), letters.c_str(), table.data(), &row);
  };
  Arguments arguments;
  optind = 0;
  for (int code = next(); code != -1; code = next()) {
    if (code == '?') refuse_option(command, argv[optind - 1]);
    if (code == ':') refuse_usage(command, excerpt(argv[optind - 1]) + " needs a value");
    const auto& given = code >= first_long_code
                            ? options[code - first_long_code]
                            : *std::ranges::find(options, static_cast<char>(code), &Option::letter);
    arguments.options[given.name].emplace_back(given.value.empty() ? "" : optarg);
    arguments.spellings[given.name] =
        code >= first_long_code ? fmt::format("--{}", table[row].name) : fmt::format("-{}", given.letter);
  }
  arguments.operands.assign(argv.begin() + optind, argv.end());
  return arguments;
}

std::string help_text(const Command& command) {
  auto text = fmt::format("Usage: {} [OPTIONS] {}\n\n{}.\n", command.name, command.operands, command.summary);
  if (!command.details.empty()) text += fmt::format("\n{}\n", command.details);
  text += "\nOptions:\n";
  for (const auto& option : all_options(command)) {
    const auto letter = option.letter == 0 ? "" : fmt::format("-{},", option.letter);
    text += fmt::format("  {:3} {:27} {}\n", letter, fmt::format("--{} {}", option.name, option.value),
                        option.help);
  }
  return text + fmt::format("\nExample:\n  {}\n", fmt::join(split(command.example, '\n'), "\n  "));
}

ExitStatus dispatch(const Command& command, std::span<const std::string> words) {
  const auto arguments = parse_arguments(command, words);
  if (arguments.has("help")) {
    fmt::print("{}", help_text(command));
  } else if (arguments.has("manual")) {
    fmt::print("{}", manual_page(command));
  } else if (arguments.has("version")) {
    fmt::print("{} {}\n", split(command.name, ' ').front(), program_version());
  } else {
    check_operands(command, arguments.operands);
    return command.run(arguments);
  }
  return ExitStatus::done;
}

int run_program(const Command& program, int argc, char** argv) {
  const auto fail = [&](ExitStatus status, const char* message) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s: %s\n", program.name.c_str(), printable(message).c_str());
    return static_cast<int>(status);
  };
  fill_closed_streams();
  try {
    const auto status = dispatch(program, std::vector<std::string>(argv + 1, argv + argc));
    return std::fflush(stdout) == 0 ? static_cast<int>(status)
                                    : fail(ExitStatus::refused, "cannot write the output");
  } catch (const InputError& error) {
    return fail(ExitStatus::bad_input, error.what());
  } catch (const CommandError& failure) {
    return fail(failure.status(), failure.what());
  } catch (const std::exception& error) {
    return fail(ExitStatus::refused, error.what());
  }
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace tutti

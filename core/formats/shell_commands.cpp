#include "core/formats/shell_commands.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "core/model/text.hpp"

namespace tutti {
namespace {

class ShellScanner {
 public:
  ShellScanner(std::string_view script, const std::function<void(const ShellCommand&)>& visit)
      : rest_(script), visit_(visit) {}

  void scan() {
    while (!rest_.empty()) step();
    for (; !levels_.empty(); levels_.pop_back()) end_command();
  }

 private:
  // The script itself, or a command substitution within it.
  struct Level {
    char closer = 0;
    bool is_arithmetic = false;
    int parentheses = 0;
    char quote = 0;
    std::optional<ShellWord> word;
    ShellCommand command;
  };

  Level& level() { return levels_.back(); }

  char take() {
    const char letter = rest_[0];
    rest_.remove_prefix(1);
    if (letter == '\n') ++line_;
    return letter;
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    for (std::size_t count = 0; count < text.size(); ++count) take();
    return true;
  }

  std::string_view take_until(std::string_view stops) {
    const auto text = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string& word() {
    if (!level().word) level().word = ShellWord{.line = line_};
    return level().word->text;
  }

  void step() {
    const char quote = level().quote;
    if (quote != '\'' && (take_escape() || take_substitution())) return;
    if (quote == 0) return take_bare();
    if (const char letter = take(); letter == quote) {
      level().quote = 0;
    } else {
      word() += letter;
    }
  }

  bool take_escape() {
    if (skip("\\\n")) return true;
    if (!skip("\\")) return false;
    if (!rest_.empty()) word() += take();
    return true;
  }

  bool take_substitution() {
    if (level().quote == 0 && level().parentheses == 0 && levels_.size() > 1 && rest_[0] == level().closer) {
      take();
      end_command();
      levels_.pop_back();
      return true;
    }
    const char closer = skip("$(") ? ')' : skip("`") ? '`' : '\0';
    if (closer == 0) return false;
    word() += "$()";
    levels_.push_back({.closer = closer, .is_arithmetic = rest_.starts_with('(')});
    return true;
  }

  void take_bare() {
    if (rest_[0] == '#' && !level().word) {
      take_until("\n");
    } else if (skip("<<<")) {
      end_word();
    } else if (!level().is_arithmetic && skip("<<")) {
      take_delimiter();
    } else {
      add_bare(take());
    }
  }

  void add_bare(char letter) {
    switch (letter) {
      case '\n':
        end_command();
        return take_here_documents();
      case '(':
      case ')':
        level().parentheses = std::max(level().parentheses + (letter == '(' ? 1 : -1), 0);
        [[fallthrough]];
      case ';':
      case '&':
      case '|':
        return end_command();
      case ' ':
      case '\t':
      case '<':
      case '>':
        return end_word();
      case '"':
      case '\'':
        word();
        level().quote = letter;
        return;
      default:
        word() += letter;
    }
  }

  void take_delimiter() {
    end_word();
    rest_.remove_prefix(std::min(rest_.find_first_not_of("- \t\\'\""), rest_.size()));
    const auto delimiter = take_until(" \t\n'\";&|<>()");
    if (!skip("'")) skip("\"");
    if (!delimiter.empty() && !parse_digits(delimiter)) delimiters_.push_back(delimiter);
  }

  void take_here_documents() {
    for (const auto delimiter : std::exchange(delimiters_, {})) {
      while (!rest_.empty()) {
        const ShellWord data{std::string(trimmed(take_until("\n"))), line_};
        skip("\n");
        if (data.text == delimiter) break;
        if (!data.text.starts_with('#')) visit_({.words = {data}, .is_data = true});
      }
    }
  }

  void end_word() {
    if (auto ended = std::exchange(level().word, std::nullopt))
      level().command.words.push_back(*std::move(ended));
  }

  void end_command() {
    end_word();
    if (!level().command.words.empty()) visit_(std::exchange(level().command, {}));
  }

  std::string_view rest_;
  const std::function<void(const ShellCommand&)>& visit_;
  int line_ = 1;
  std::vector<Level> levels_{Level{}};
  std::vector<std::string_view> delimiters_;  // of the here-documents that start on the next line
};

}  // namespace

void each_shell_command(std::string_view script, const std::function<void(const ShellCommand&)>& visit) {
  ShellScanner(script, visit).scan();
}

std::string_view leading_variable_name(std::string_view text) {
  const auto in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return {text.begin(), std::ranges::find_if_not(text, in_name)};
}

}  // namespace tutti

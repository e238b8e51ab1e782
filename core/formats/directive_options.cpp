#include "core/formats/directive_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/formats/suggestion.hpp"
#include "core/model/task_request.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::vector<std::string_view> spellings_of(const DirectiveOption& option) {
  return split(option.spellings.substr(0, option.spellings.find_first_of("=?")), ' ');
}

class OptionLineReader {
 public:
  OptionLineReader(std::span<const Value> words, std::span<const DirectiveOption> known)
      : words_(words), known_(known) {}

  void read() {
    while (!words_.empty()) {
      const Value& word = take();
      if (word.text.size() < 2 || word.text[0] != '-') {
        word.fail(fmt::format(
            "{} is not an option; put quotes around a value that has spaces, and '#' before a comment",
            excerpt(word.text)));
      }
      word.text[1] == '-' ? read_long(word) : read_letters(word);
    }
  }

 private:
  const Value& take() {
    const Value& word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  [[nodiscard]] const DirectiveOption& named(const Value& word, std::string_view name) const {
    for (const auto& option : known_) {
      if (option.spellings.find(name) == std::string_view::npos) continue;
      if (std::ranges::count(spellings_of(option), name) > 0) return option;
    }
    std::vector<std::string_view> long_names;
    for (const auto& option : known_) {
      std::ranges::copy_if(spellings_of(option), std::back_inserter(long_names),
                           [](std::string_view spelling) { return spelling.starts_with("--"); });
    }
    word.fail(fmt::format("unknown option {}; {}", excerpt(name), remedy_for_unknown(name, long_names)));
  }

  static std::string remedy_for_unknown(std::string_view name, std::span<const std::string_view> known) {
    if (!name.starts_with("--")) return "remove it";
    const auto whole = std::ranges::find_if(known, [&](auto each) { return each.starts_with(name); });
    const auto meant = whole != known.end() ? *whole : nearest_name(name, known);
    return meant ? fmt::format("did you mean {}?", *meant) : "remove it";
  }

  static bool is_flag(const DirectiveOption& option) {
    return !option.spellings.ends_with('=') && !option.spellings.ends_with('?');
  }

  void read_long(const Value& word) {
    const auto equals = word.text.find('=');
    const auto name = word.text.substr(0, equals);
    const auto& option = named(word, name);
    if (equals == std::string::npos) return act(word, name, option, std::nullopt);
    if (is_flag(option)) word.fail(fmt::format("{} takes no value; remove the '=' and what follows", name));
    act(word, name, option, word.text.substr(equals + 1));
  }

  void read_letters(const Value& word) {
    for (std::size_t at = 1; at < word.text.size(); ++at) {
      const std::string name{'-', word.text[at]};
      const auto& option = named(word, name);
      if (!is_flag(option) && at + 1 < word.text.size())
        return act(word, name, option, word.text.substr(at + (word.text[at + 1] == '=' ? 2 : 1)));
      act(word, name, option, std::nullopt);
    }
  }

  void act(const Value& word, const std::string& name, const DirectiveOption& option,
           std::optional<std::string> value) {
    if (!value && !is_flag(option) && !words_.empty() && !is_option(words_.front().text)) value = take().text;
    if (!value && option.spellings.ends_with('='))
      word.fail(fmt::format("{} needs a value; give one on the same line", name));
    option.action({.kind = Value::Kind::scalar,
                   .line = word.line,
                   .key = name,
                   .text = std::move(value).value_or(""),
                   .origin = word.origin});
  }

  static bool is_option(std::string_view word) {
    return word.size() > 1 && word[0] == '-' && !parse_digits(word.substr(1)) &&
           word.find(' ') == std::string_view::npos;
  }

  std::span<const Value> words_;
  std::span<const DirectiveOption> known_;
};

// A setting's name comes from the script, so it may be long or hold anything.
std::string shown_option_name(const Value& option) { return printable(option.key.substr(0, 80)); }

}  // namespace

void read_directive_options(std::span<const Value> words, std::span<const DirectiveOption> known) {
  OptionLineReader(words, known).read();
}

Value setting_in(const Value& option, std::string_view setting) {
  const auto equals = setting.find('=');
  return {.kind = Value::Kind::scalar,
          .line = option.line,
          .key = std::string(trimmed(setting.substr(0, equals))),
          .text = std::string(equals == std::string_view::npos ? "" : setting.substr(equals + 1)),
          .origin = option.origin};
}

void refuse_option(const Value& option, std::string_view remedy) {
  option.fail(fmt::format("{} cannot be honoured; {}", shown_option_name(option), remedy));
}

OptionAction refusing(std::string_view remedy) {
  return [remedy](const Value& option) { refuse_option(option, remedy); };
}

OptionAction storing(std::string& text) {
  return [&text](const Value& option) { text = option.text; };
}

OptionAction keeping(std::optional<Value>& last) {
  return [&last](const Value& option) { last = option; };
}

OptionAction counting(std::int64_t& count, std::int64_t least) {
  return [&count, least](const Value& option) { count = option.as_integer(least, largest_task_count); };
}

void OptionNotes::add(const Value& option, std::string_view difference) {
  const auto [note, is_new] = said_.insert(fmt::format("{}: {}", shown_option_name(option), difference));
  if (is_new) notes_.push_back(fmt::format("{}: {}", option.place(), *note));
}

OptionAction OptionNotes::adding(std::string_view difference) {
  return [this, difference](const Value& option) { add(option, difference); };
}

}  // namespace tutti

#include "core/formats/directive_words.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>

namespace tutti {
namespace {

struct TypesetCharacter {
  enum class Harms { anywhere, at_start_of_value, at_start_of_option };

  std::string_view text;
  Harms harms;
  std::string_view name;
  std::string_view plain;
};

void refuse_typeset_character(const Value& line, std::string_view rest, std::string_view word_so_far) {
  using enum TypesetCharacter::Harms;
  static constexpr auto characters = std::to_array<TypesetCharacter>({
      {"\u00A0", anywhere, "a no-break space", "a plain space"},
      {"\u202F", anywhere, "a no-break space", "a plain space"},
      {"\u2009", anywhere, "a thin space", "a plain space"},
      {"\u200B", anywhere, "a zero-width space", "nothing"},
      {"\u2010", anywhere, "a typographic hyphen", "-"},
      {"\u2011", anywhere, "a typographic hyphen", "-"},
      {"\u2013", at_start_of_option, "a typographic dash", "- or --"},
      {"\u2014", at_start_of_option, "a typographic dash", "- or --"},
      {"\u2212", at_start_of_option, "a typographic minus sign", "-"},
      {"\u2018", at_start_of_value, "a typographic quote", "'"},
      {"\u2019", at_start_of_value, "a typographic quote", "'"},
      {"\u201C", at_start_of_value, "a typographic quote", "\""},
      {"\u201D", at_start_of_value, "a typographic quote", "\""},
      {"\u201E", at_start_of_value, "a typographic quote", "\""},
  });
  for (const auto& character : characters) {
    if (!rest.starts_with(character.text)) continue;
    if (character.harms == anywhere || word_so_far.empty() ||
        (character.harms == at_start_of_value ? word_so_far.ends_with('=') : word_so_far == "-")) {
      line.fail(fmt::format("this line has {}, as text copied from a document may; type {} in its place",
                            character.name, character.plain));
    }
  }
}

class DirectiveSplitter {
 public:
  DirectiveSplitter(const Value& line, const DirectiveQuoting& quoting)
      : line_(line), quoting_(quoting), rest_(line.text) {}

  std::vector<Value> words() {
    std::vector<Value> words;
    while (!rest_.empty() && rest_[0] != '#') {
      if (at_space()) {
        take();
        continue;
      }
      words.push_back(
          {.kind = Value::Kind::scalar, .line = line_.line, .text = take_word(), .origin = line_.origin});
    }
    return words;
  }

 private:
  [[nodiscard]] bool at_space() const { return std::isspace(static_cast<unsigned char>(rest_[0])) != 0; }

  char take() {
    const char letter = rest_[0];
    rest_.remove_prefix(1);
    return letter;
  }

  std::string take_word() {
    std::string word;
    while (!rest_.empty() && !at_space() && (rest_[0] != '#' || !quoting_.comments_within_words)) {
      if (rest_[0] == '"' || rest_[0] == '\'') {
        word += take_quoted();
      } else if (rest_[0] == '\\' && rest_.size() > 1) {
        take();
        word += take();
      } else {
        check_bare_character(word);
        word += take();
      }
    }
    return word;
  }

  void check_bare_character(std::string_view word_so_far) const {
    if ((rest_[0] & 0x80) != 0) refuse_typeset_character(line_, rest_, word_so_far);
    if (quoting_.need_quotes.find(rest_[0]) != std::string_view::npos)
      line_.fail(fmt::format("a bare '{}' ends the options; put quotes around the value", rest_[0]));
  }

  std::string take_quoted() {
    const bool triple = quoting_.triple_quotes && rest_.starts_with(std::string(3, rest_[0]));
    const auto quote = rest_.substr(0, triple ? 3 : 1);
    std::string text;
    for (rest_.remove_prefix(quote.size()); !rest_.starts_with(quote); text += take()) {
      if (rest_.empty()) line_.fail(fmt::format("the quote {} is not closed", quote));
      if (!triple && at_escape(quote[0])) take();
    }
    rest_.remove_prefix(quote.size());
    return text;
  }

  [[nodiscard]] bool at_escape(char quote) const {
    using enum DirectiveQuoting::Escapes;
    if (rest_[0] != '\\' || rest_.size() < 2 || quoting_.escapes == nothing) return false;
    return quoting_.escapes == anything || rest_[1] == quote || rest_[1] == '\\';
  }

  const Value& line_;
  const DirectiveQuoting& quoting_;
  std::string_view rest_;
};

}  // namespace

std::vector<Value> directive_words(const Value& line, const DirectiveQuoting& quoting) {
  return DirectiveSplitter(line, quoting).words();
}

}  // namespace tutti

#include "core/formats/flux_constraints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/model/error.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

class FluxQueryParser {
 public:
  explicit FluxQueryParser(std::string_view query) : rest_(trimmed(query)) {}

  Constraint parse() {
    auto whole = take_expression(Token::end);
    if (!rest_.empty()) throw InputError("a ')' has no '(' before it; remove it");
    return whole;
  }

 private:
  using Op = Constraint::Op;
  // In the order of how tightly each binds to what is before it. As in Flux's own parser, a term that simply
  // follows binds least, so "a|b c" needs c in any case.
  enum class Token { end, term, either, both, negation };

  struct Lookahead {
    Token token;
    std::string_view text;
  };

  [[nodiscard]] Lookahead peek() const {
    static constexpr auto operators = std::to_array<Lookahead>({{Token::either, "||"},
                                                                {Token::either, "|"},
                                                                {Token::either, "or"},
                                                                {Token::both, "&&"},
                                                                {Token::both, "&"},
                                                                {Token::both, "and"},
                                                                {Token::negation, "not"},
                                                                {Token::negation, "-"}});
    if (rest_.empty() || rest_[0] == ')') return {Token::end, ""};
    const auto word = rest_.substr(0, rest_.find_first_of("()|& \t\n"));
    for (const auto& known : operators) {
      if (std::isalpha(known.text[0]) != 0 ? word == known.text : rest_.starts_with(known.text)) return known;
    }
    return {Token::term, word};
  }

  void skip(std::size_t length) { rest_ = trimmed(rest_.substr(length)); }

  // Stops before the first token that binds no more tightly than `bound`.
  Constraint take_expression(Token bound) {
    auto whole = take_operand();
    for (auto next = peek(); next.token > bound; next = peek()) {
      const auto op = next.token == Token::either ? Op::any : Op::all;
      if (next.token == Token::either || next.token == Token::both) skip(next.text.size());
      if (whole.op != op) whole = Constraint{.op = op, .terms = {whole}};
      whole.terms.push_back(take_expression(op == Op::any ? Token::either : Token::both));
    }
    return whole;
  }

  Constraint take_operand() {
    if (operands_left_-- == 0) throw InputError("it has too many terms; list hosts or properties with ','");
    const auto next = peek();
    if (next.token != Token::term && next.token != Token::negation)
      throw InputError("a term is missing; write it like 'ib and (a100 or h100)'");
    skip(next.text.size());
    if (next.token == Token::negation)
      return {.op = Op::negate, .terms = {next.text == "-" ? take_operand() : take_expression(Token::both)}};
    return next.text.empty() ? take_group() : term_of(next.text);
  }

  Constraint take_group() {
    skip(1);
    auto inner = take_expression(Token::end);
    if (!rest_.starts_with(')')) throw InputError("a parenthesis is not closed; add ')'");
    skip(1);
    return inner;
  }

  static Constraint term_of(std::string_view word) {
    std::string text(word);
    std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
    const auto colon = text.find(':');
    const auto kind = colon == std::string::npos ? "properties" : text.substr(0, colon);
    const auto value = text.substr(colon + 1);
    if (value.empty()) throw InputError(fmt::format("{} has no value; give one", excerpt(word)));
    if (kind == "host" || kind == "hosts" || kind == "hostlist") {
      count_hosts(value);
      return {.op = Op::hostlist, .values = {value}};
    }
    if (kind == "rank" || kind == "ranks") {
      parse_id_ranges(value);
      return {.op = Op::ranks, .values = {value}};
    }
    if (kind != "properties")
      throw InputError(fmt::format("{} is not known; use a property, host: or rank:", excerpt(kind + ":")));
    const auto names = split(value, ',');
    return {.op = Op::properties, .values = {names.begin(), names.end()}};
  }

  std::string_view rest_;
  int operands_left_ = 32;
};

}  // namespace

Constraint parse_flux_constraint(std::string_view query) { return FluxQueryParser(query).parse(); }

}  // namespace tutti

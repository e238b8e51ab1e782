#include "core/formats/slurm_features.hpp"

#include <fmt/core.h>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Removes an expression from the front of the text: features joined by '&', ',' and '|', which apply from
// left to right, with parentheses. `budget` is the number of terms still allowed.
Constraint take_features(std::string_view& text, std::size_t& budget) {
  const auto take_term = [&]() -> Constraint {
    if (budget-- == 0) throw InputError("it has too many terms");
    if (text.starts_with('(')) {
      text.remove_prefix(1);
      auto inner = take_features(text, budget);
      if (!text.starts_with(')')) throw InputError("a parenthesis is not closed");
      text.remove_prefix(1);
      return inner;
    }
    const auto name = text.substr(0, text.find_first_of("&,|()"));
    if (trimmed(name).empty()) throw InputError("a feature's name is missing");
    text.remove_prefix(name.size());
    return {.op = Constraint::Op::properties, .values = {std::string(trimmed(name))}};
  };
  auto whole = take_term();
  while (text.find_first_of("&,|") == 0) {
    const auto op = text[0] == '|' ? Constraint::Op::any : Constraint::Op::all;
    text.remove_prefix(1);
    if (whole.op != op) whole = Constraint{.op = op, .terms = {whole}};
    whole.terms.push_back(take_term());
  }
  return whole;
}

}  // namespace

Constraint parse_features(std::string_view text) {
  if (text.find_first_of("[]*") != std::string_view::npos) {
    throw InputError("brackets and counts cannot be honoured; give each kind of node a part of its own");
  }
  std::size_t budget = 32;
  auto features = take_features(text, budget);
  if (!text.empty()) throw InputError(fmt::format("unexpected {}", excerpt(text)));
  return features;
}

}  // namespace tutti

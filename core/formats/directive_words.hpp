// Splits a line of a script's directives into words. Each scheduler has its own rules for quoting.
#pragma once

#include <string_view>
#include <vector>

#include "core/formats/value.hpp"

namespace tutti {

// Quotes and backslashes protect spaces, and a bare '#' starts a comment. The defaults are sbatch's.
struct DirectiveQuoting {
  // What a backslash protects between quotes.
  enum class Escapes { anything, quote_and_backslash, nothing };

  Escapes escapes = Escapes::anything;
  bool comments_within_words = true;
  bool triple_quotes = false;    // what is between them is taken as it is
  std::string_view need_quotes;  // characters that are refused when bare
};

// Each word has the line's place. Throws InputError, also for the spaces, dashes and quotes that web pages
// and word processors put in the place of plain ones.
std::vector<Value> directive_words(const Value& line, const DirectiveQuoting& quoting = {});

}  // namespace tutti

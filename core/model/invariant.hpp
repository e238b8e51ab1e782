// Assertions on what must always hold. They stay on in every build.
#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

namespace tutti {

// A fault in Tutti itself, never in its input. Nothing may catch it and go on: a daemon stops before the step
// that broke the invariant is stored or sent, and starts again from its store.
class BrokenInvariant : public std::logic_error {
 public:
  BrokenInvariant(std::string_view statement, const std::source_location& where);
};

// `statement` says what holds, as in "a job that has begun is never planned again".
inline void invariant(bool holds, std::string_view statement,
                      const std::source_location& where = std::source_location::current()) {
  if (!holds) [[unlikely]]
    throw BrokenInvariant(statement, where);
}

}  // namespace tutti

#include <cassert>

#include "core/formats/quantities.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  const auto duration = tutti::parse_duration(text, tutti::BareNumber::minutes);
  assert(duration == tutti::forever || (duration.count() >= 0 && duration <= tutti::longest_span));
}

#include <cassert>

#include "core/formats/timestamps.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  const auto time = tutti::parse_time(text, tutti::Time{tutti::Seconds{1'800'000'000}});
  assert(std::chrono::abs(time.time_since_epoch()) <= tutti::longest_span);
}

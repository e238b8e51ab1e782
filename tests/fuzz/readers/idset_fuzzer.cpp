#include <cassert>

#include "core/model/idset.hpp"
#include "tests/fuzz/readers/fuzz.hpp"

void try_input(std::string_view text) {
  const auto ids = tutti::parse_idset(text);
  assert(tutti::parse_id_ranges(tutti::to_idset(ids)) == tutti::parse_id_ranges(text));
}

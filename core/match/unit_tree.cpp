#include "core/match/unit_tree.hpp"

#include <algorithm>
#include <bit>

namespace tutti::match {

const Bits* UnitTree::units_of(TypeId type) const {
  const auto found = std::ranges::find(by_type, type, &std::pair<TypeId, Bits>::first);
  return found == by_type.end() ? nullptr : &found->second;
}

std::int64_t UnitTree::count_among(TypeId type, Word among) const {
  const Bits* typed = units_of(type);
  return typed == nullptr ? 0 : std::popcount((*typed)[among.index] & among.bits);
}

std::int64_t UnitTree::count_beneath(TypeId type, Index unit) const {
  const Index end = units[unit].end;
  std::int64_t count = 0;
  for (Index word = word_of(unit); word < words_for(end); ++word) {
    count += count_among(type, {word, mask_between(word, unit, end)});
  }
  return count;
}

}  // namespace tutti::match

// The vertices inside one node (sockets, cores, GPUs), or those outside every node, as a flattened tree.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "core/match/bits.hpp"
#include "core/model/size.hpp"

namespace tutti::match {

// The types that every graph has. A graph's other types, such as "socket" or "rack",
// are numbered after these.
enum class TypeId : std::uint16_t { node, core, gpu, memory, root };

// One vertex of a UnitTree.
struct Unit {
  TypeId type{};
  Index end = 0;        // the units after it and before this one are beneath it
  std::int64_t id = 0;  // unique among the tree's units of its type
  std::int64_t size = 1;
  TypeId subtype = type;  // a type such as "gpu:a100", which the unit has as well

  [[nodiscard]] bool is(TypeId wanted) const { return type == wanted || subtype == wanted; }

  auto operator<=>(const Unit&) const = default;
};

// An amount that can be divided at will, such as memory or a licence. A vertex, in contrast, is taken whole.
struct Pool {
  TypeId type{};
  std::int64_t amount = 0;

  auto operator<=>(const Pool&) const = default;
};

// Returns 0 if there is no pool of that type.
inline std::int64_t amount_in(std::span<const Pool> pools, TypeId type) {
  const auto found = std::ranges::find(pools, type, &Pool::type);
  return found == pools.end() ? 0 : found->amount;
}

struct UnitTree {
  // Each unit comes before the units that it contains. The first is the node, or the outer tree's root.
  std::vector<Unit> units;
  std::vector<Pool> pools;
  std::int64_t threads_per_core = 1;
  std::vector<std::pair<TypeId, Bits>> by_type;  // with the subtypes too
  Size size;

  // Returns null if the tree has no unit of that type.
  [[nodiscard]] const Bits* units_of(TypeId type) const;
  [[nodiscard]] std::int64_t count_among(TypeId type, Word among) const;
  [[nodiscard]] std::int64_t count_beneath(TypeId type, Index unit) const;  // counts `unit` itself too
};

}  // namespace tutti::match

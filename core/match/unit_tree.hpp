// The vertices inside one node (sockets, cores, GPUs), or those outside every node, as a flattened tree.
#pragma once

#include <compare>
#include <cstdint>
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

  auto operator<=>(const Unit&) const = default;
};

struct UnitTree {
  // Each unit comes before the units that it contains. The first is the node, or the outer tree's root.
  std::vector<Unit> units;
  std::int64_t memory_mb = 0;  // can be divided, unlike a pool vertex, which is taken whole
  std::vector<std::pair<TypeId, Bits>> by_type;
  Size size;

  // Returns null if the tree has no unit of that type.
  [[nodiscard]] const Bits* units_of(TypeId type) const;
  [[nodiscard]] std::int64_t count_among(TypeId type, Word among) const;
  [[nodiscard]] std::int64_t count_beneath(TypeId type, Index unit) const;  // counts `unit` itself too
};

}  // namespace tutti::match

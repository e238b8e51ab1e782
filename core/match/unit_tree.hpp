// The vertices inside one node (sockets, cores, GPUs), or those outside every node, as a flattened tree.
#pragma once

#include <compare>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/match/bits.hpp"
#include "core/model/size.hpp"

namespace tutti::match {

// A graph's other types follow these.
enum class TypeId : std::uint16_t { node, core, gpu, memory, root };

// One vertex of a shape.
struct Unit {
  TypeId type{};
  Index end = 0;        // the units after it and before this one are beneath it
  std::int64_t id = 0;  // unique among its type in the shape
  std::int64_t size = 1;

  auto operator<=>(const Unit&) const = default;
};

struct UnitTree {
  std::vector<Unit> units;     // each before what it contains; the first is the node, or the frame's root
  std::int64_t memory_mb = 0;  // divisible, unlike a pool vertex
  std::vector<std::pair<TypeId, Bits>> by_type;
  Size size;

  // Null if it has none.
  [[nodiscard]] const Bits* units_of(TypeId type) const;
  [[nodiscard]] std::int64_t count_among(TypeId type, Word among) const;
  [[nodiscard]] std::int64_t count_beneath(TypeId type, Index unit) const;  // itself included
};

}  // namespace tutti::match

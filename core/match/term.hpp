// One resource of a request, compiled for one graph, and the arithmetic on its counts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/topology.hpp"
#include "core/model/arithmetic.hpp"
#include "core/model/request.hpp"

namespace tutti::match {

// A number of leaf vertices of one type, such as 4 cores, or an amount of a pool.
struct LeafAmount {
  TypeId type{};
  std::int64_t amount = 0;

  bool operator==(const LeafAmount&) const = default;
};

// A *copy* is one of the `count` things that a term asks for: "4 slots of 2 cores" has four copies.
struct Term {
  bool slot = false;
  TypeId type = TypeId::root;  // unused for a slot
  Count count;                 // in the pool's own unit
  bool exclusive = false;
  std::vector<Term> with;
  std::vector<std::int64_t> counts;  // as in Resource
  bool license = false;

  // The least that one copy takes from a node, if counting the node's free leaves is enough to decide whether
  // the copy fits. Empty if it also matters where in the node the leaves are, as for cores on one socket.
  std::vector<LeafAmount> leaf_amounts;
  bool ranged_beneath = false;  // some term inside this one has a range as its count

  // These two are set for a term that asks for nodes or for something within a node, such as cores.
  std::vector<std::int64_t> copies_in_kind;  // how many copies an idle node of each kind holds
  Bits usable_nodes;                         // the eligible nodes that could hold a copy
  Index first_word = 0;                      // `usable_nodes` is empty outside these words
  Index end_word = 0;

  // Set for a slot of several things that no one node holds, such as a node and its rack's storage. These are
  // the smallest units outside the nodes that hold them all, such as the racks. Each copy lies within one.
  std::vector<Index> enclosing_units;

  [[nodiscard]] bool is_node() const { return !slot && type == TypeId::node; }
  [[nodiscard]] bool is_whole_nodes() const { return is_node() && exclusive; }
  [[nodiscard]] bool from_nodes() const { return !copies_in_kind.empty(); }
  [[nodiscard]] std::int64_t amount_of(TypeId wanted) const {
    const auto found = std::ranges::find(leaf_amounts, wanted, &LeafAmount::type);
    return found == leaf_amounts.end() ? 0 : found->amount;
  }
};

// Multiplies, but stops at a cap. No cluster reaches the cap, and the sum of a few capped
// values cannot overflow.
constexpr std::int64_t capped_product(std::int64_t left, std::int64_t right) {
  constexpr std::int64_t cap = std::int64_t{1} << 48;
  return right != 0 && left > cap / right ? cap : left * right;
}

// The largest value that a range allows and that is at most `limit`, or else the range's minimum.
constexpr std::int64_t largest_step(const Count& count, std::int64_t limit) {
  limit = std::max(count.min, std::min(limit, count.max));
  if (count.step == CountOperator::add) return limit - (limit - count.min) % count.operand;
  for (auto value = count.min;;) {
    auto next = count.step == CountOperator::multiply ? capped_product(value, count.operand) : value;
    for (auto power = count.operand;
         count.step == CountOperator::power && power > 1 && value > 1 && next <= limit; --power) {
      next = capped_product(next, value);
    }
    if (next > limit || next == value) return value;
    value = next;
  }
}

inline std::int64_t largest_step(const Term& term, std::int64_t limit) {
  if (term.counts.empty()) return largest_step(term.count, limit);
  const auto above = std::ranges::upper_bound(term.counts, std::min(limit, term.count.max));
  return above == term.counts.begin() ? term.count.min : above[-1];
}

}  // namespace tutti::match

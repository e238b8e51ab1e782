// One resource of a request, worked out against a graph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/match/bits.hpp"
#include "core/match/topology.hpp"
#include "core/model/request.hpp"

namespace tutti::match {

// So many vertices of a type, or megabytes of divisible memory.
struct LeafAmount {
  TypeId type{};
  std::int64_t amount = 0;

  bool operator==(const LeafAmount&) const = default;
};

struct Term {
  bool slot = false;
  TypeId type = TypeId::root;  // unless it is a slot
  Count count;                 // in the pool's own unit
  bool exclusive = false;
  std::vector<Term> with;

  // What one copy takes of a node at the least, when counting the node's free leaves decides whether it fits.
  // Empty when it matters where in the node they are.
  std::vector<LeafAmount> leaf_amounts;
  bool ranged_beneath = false;

  // Set for a term that is met from nodes: a node, or what lies within one.
  std::vector<std::int64_t> copies_in_kind;  // on an idle node
  Bits usable_nodes;                         // the nodes that may serve it and could hold a copy

  // Set for a slot of several things that no one node holds, such as a node and its rack's storage: the
  // lowest units of the frame that hold them all. Each copy lies beneath one.
  std::vector<Index> enclosing_units;

  [[nodiscard]] bool is_node() const { return !slot && type == TypeId::node; }
  [[nodiscard]] bool is_whole_nodes() const { return is_node() && exclusive; }
  [[nodiscard]] bool from_nodes() const { return !copies_in_kind.empty(); }
  [[nodiscard]] std::int64_t amount_of(TypeId wanted) const {
    const auto found = std::ranges::find(leaf_amounts, wanted, &LeafAmount::type);
    return found == leaf_amounts.end() ? 0 : found->amount;
  }
};

// Stops at a bound that no cluster reaches and whose small sums cannot wrap.
constexpr std::int64_t capped_product(std::int64_t left, std::int64_t right) {
  constexpr std::int64_t cap = std::int64_t{1} << 48;
  return right != 0 && left > cap / right ? cap : left * right;
}

constexpr std::int64_t divide_up(std::int64_t amount, std::int64_t by) { return (amount + by - 1) / by; }

// The largest value of a range that is at most `limit`, or its minimum.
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

}  // namespace tutti::match

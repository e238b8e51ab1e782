#include "core/match/availability.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>

namespace tutti::match {
namespace {

constexpr Steps steps_to_sort_a_gap = 50;

}  // namespace

bool Availability::may_hold(const Term& term, std::int64_t max_nodes) const {
  budget_->spend(steps_to_look_up);
  if (term.is_whole_nodes()) return has_idle_nodes(term);
  if (max_nodes < std::min<std::int64_t>(term.count.min, graph_->node_count()))
    return may_hold_on_few_nodes(term, max_nodes);
  std::int64_t missing = term.count.min;
  for (Index word = term.first_word; word < term.end_word && missing > 0; ++word) {
    budget_->spend(4);
    const Word candidates{word, open({word, term.usable_nodes[word]}, term)};
    const Mask by_kind = term.leaf_amounts.empty() ? candidates.bits : idle(candidates);
    missing -= copies_by_kind(term, {word, by_kind});
    for (const Index node : Word{word, candidates.bits & ~by_kind}) {
      if (missing > 0) missing -= copies_on_shared(term, node);
    }
  }
  return missing <= 0;
}

bool Availability::may_hold_on_few_nodes(const Term& term, std::int64_t max_nodes) const {
  if (max_nodes < 1) return false;
  const std::int64_t even_share = divide_up(term.count.min, max_nodes);
  std::int64_t with_even_share = 0;
  std::vector<std::int64_t> rooms;
  for (Index word = term.first_word; word < term.end_word; ++word) {
    const Word candidates{word, open({word, term.usable_nodes[word]}, term)};
    const Mask by_kind = term.leaf_amounts.empty() ? candidates.bits : idle(candidates);
    budget_->spend(4 + 8 * Steps{std::popcount(candidates.bits)});
    for (const Index node : candidates) {
      rooms.push_back((by_kind & mask_of(node)) != 0 ? term.copies_in_kind[graph_->kind_of(node)]
                                                     : copies_on_shared(term, node));
      if (rooms.back() >= even_share && ++with_even_share == max_nodes) return true;
    }
  }
  const auto roomiest_end = rooms.begin() + std::min(max_nodes, std::ssize(rooms));
  std::ranges::nth_element(rooms, roomiest_end, std::greater{});
  return std::reduce(rooms.begin(), roomiest_end) >= term.count.min;
}

std::int64_t Availability::copies_by_kind(const Term& term, Word nodes) const {
  if (term.copies_in_kind.size() == 1) return term.copies_in_kind.front() * std::popcount(nodes.bits);
  budget_->spend(2 * Steps{std::popcount(nodes.bits)});
  std::int64_t copies = 0;
  for (const Index node : nodes) copies += term.copies_in_kind[graph_->kind_of(node)];
  return copies;
}

bool Availability::has_idle_nodes(const Term& term) const {
  std::int64_t count = term.count.min;
  for (Index word = term.first_word; word < term.end_word && count > 0; ++word) {
    if (count > std::int64_t{term.end_word - word} * word_width) return false;
    budget_->spend(1);
    if (const Mask found = idle({word, term.usable_nodes[word]})) count -= std::popcount(found);
  }
  return count <= 0;
}

std::int64_t Availability::copies_on_shared(const Term& term, Index node) const {
  budget_->spend(steps_to_count_copies(term, graph_->unit_tree_of(node)));
  return copies_by_count(
      term, graph_->unit_tree_of(node), [&](TypeId, Word units) { return free_units(node, units); },
      [&](TypeId pool) { return free_amount(node, pool); });
}

Bits Availability::choose(Bits nodes, std::int64_t count, MatchPolicy policy) const {
  budget_->spend(2 * graph_->steps_for_node_set());
  if (policy == MatchPolicy::low || calendar_ == nullptr || nodes.count() <= count) {
    nodes.keep_lowest(count);
    return nodes;
  }
  Bits chosen(graph_->node_count());
  for (const auto& gap : node_gaps(nodes)) {
    const Mask taken = lowest_of(gap.members.bits, count);
    chosen[gap.members.index] |= taken;
    count -= std::popcount(taken);
    if (count == 0) break;
  }
  return chosen;
}

std::vector<IdleGap> Availability::node_gaps(const Bits& nodes) const {
  std::vector<IdleGap> gaps;
  for (Index word = 0; word < nodes.words(); ++word) {
    if (nodes[word] == 0) continue;
    const auto first = std::ssize(gaps);
    calendar_->used(word).each_idle_gap(
        interval_, bounds(), nodes[word],
        [&](Interval gap, Mask group) {
          const Seconds length = gap.end - gap.start;
          const auto equal = std::ranges::find(gaps.begin() + first, gaps.end(), length, &IdleGap::length);
          if (equal == gaps.end()) {
            gaps.push_back({.length = length, .members = {word, group}});
          } else {
            equal->members.bits |= group;
          }
        },
        budget_);
  }
  budget_->spend(std::ssize(gaps) * steps_to_sort_a_gap);
  std::ranges::sort(gaps, {}, [](const IdleGap& gap) { return std::pair(gap.length, gap.members.index); });
  return gaps;
}

std::vector<IdleGap> Availability::core_gaps(const Bits& nodes) const {
  std::vector<IdleGap> gaps;
  const auto add_node = [&](Index node, Interval not_whole) {
    const Bits& cores = *graph_->unit_tree_of(node).units_of(TypeId::core);
    budget_->spend(steps_to_look_up + cores.words());
    for (Index word = 0; word < cores.words(); ++word) {
      const Mask free = free_units(node, {word, cores[word]});
      if (free == 0) continue;
      calendar_->units(node, word)
          .each_idle_gap(
              interval_, not_whole, free,
              [&](Interval gap, Mask group) {
                budget_->spend(steps_to_allocate);
                gaps.push_back({gap.end - gap.start, node, {word, group}});
              },
              budget_);
    }
  };
  for (Index word = 0; word < nodes.words(); ++word) {
    if (nodes[word] == 0) continue;
    calendar_->whole(word).each_idle_gap(
        interval_, bounds(), nodes[word],
        [&](Interval gap, Mask group) {
          for (const Index node : Word{word, group}) add_node(node, gap);
        },
        budget_);
  }
  return gaps;
}

Interval Availability::bounds() const {
  const Interval lifetime = graph_->lifetime();
  return {std::min(interval_.start, std::max(calendar_->horizon(), lifetime.start)), lifetime.end};
}

}  // namespace tutti::match

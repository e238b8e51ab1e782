#include "core/match/placer.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/match/compiled_request.hpp"

namespace tutti::match {

Placer::Placer(const Availability& availability, const Bits& eligible, MatchPolicy policy,
               std::int64_t max_nodes)
    : graph_(availability.graph()),
      budget_(availability.budget()),
      policy_(availability.has_calendar() ? policy : MatchPolicy::low),
      max_nodes_(max_nodes),
      pool_(availability, eligible) {}

std::int64_t Placer::place(const Term& term, const Bits* wanted_whole) {
  wanted_whole_ = wanted_whole;
  const auto count = meet(term, {graph_.outer_index(), 0});
  wanted_whole_ = nullptr;
  return count;
}

void Placer::place(const Term& term, const Bits& nodes) {
  for (Index word = 0; word < nodes.words(); ++word) pool_.take_nodes({word, nodes[word]});
  if (term.count.max > term.count.min) ranges_.push_back({&term, {graph_.outer_index(), 0}, term.count.min});
}

void Placer::grow() {
  // Growing an instance adds the ranges inside it to the end of the list, where this loop finds them.
  for (TermInstance& instance : ranges_) {
    const Count& range = instance.term->count;
    const Checkpoint before = mark();
    const auto reach = [&](std::int64_t goal) {
      undo_to(before);
      budget_.spend(std::ssize(instance.shared) * steps_to_allocate);
      TermInstance grown = instance;
      raise(grown, goal);
      return grown.count;
    };
    const auto available = reach(range.max);
    const auto goal = largest_step(*instance.term, available);
    if ((goal != available && reach(goal) < goal) || !within_max_nodes()) undo_to(before);
  }
}

std::int64_t Placer::fill(const Term& term, Index node) {
  if (term.is_node()) return meet_all(term.with, {node, 0}) ? 1 : 0;
  TermInstance instance{&term};
  raise_beneath(instance, largest_amount, {node, 0});
  return instance.count;
}

void Placer::undo_to(Checkpoint mark) {
  pool_.undo_to(mark.pool);
  while (ranges_.size() > mark.ranges) ranges_.pop_back();
}

std::int64_t Placer::meet(const Term& term, VertexRef scope) {
  budget_.spend(steps_to_allocate);
  TermInstance fixed{&term, scope};
  TermInstance& instance = term.count.max > term.count.min ? ranges_.emplace_back(fixed) : fixed;
  raise(instance, term.count.min);
  return instance.count;
}

bool Placer::meet_all(std::span<const Term> terms, VertexRef scope) {
  const Checkpoint before = mark();
  const bool met =
      std::ranges::all_of(terms, [&](const Term& term) { return meet(term, scope) >= term.count.min; });
  if (!met) undo_to(before);
  return met;
}

void Placer::raise(TermInstance& instance, std::int64_t goal) {
  const Term& term = *instance.term;
  if (instance.scope.node != graph_.outer_index() || !goes_to_nodes(graph_, term, instance.scope.unit)) {
    raise_beneath(instance, goal, instance.scope);
    return;
  }
  budget_.spend(4 * graph_.steps_for_node_set());
  Bits nodes = term.usable_nodes;
  if (instance.scope.unit != 0)
    nodes &= Bits(graph_.node_count(), graph_.topology().outer.nodes[instance.scope.unit]);
  if (term.is_whole_nodes()) {
    raise_by_whole_nodes(instance, goal, nodes);
    return;
  }
  nodes = pool_.open(nodes, term);
  if (max_nodes_ < graph_.node_count() && !term.is_node()) {
    raise_on_few_nodes(instance, goal, std::move(nodes));
    return;
  }
  if (wanted_whole_ != nullptr) {
    raise_across(instance, goal, nodes - *wanted_whole_);
    nodes &= *wanted_whole_;
  }
  raise_across(instance, goal, nodes);
}

void Placer::raise_by_whole_nodes(TermInstance& instance, std::int64_t goal, const Bits& candidates) {
  if (instance.count >= goal) return;
  const Bits nodes = pool_.availability().choose(candidates & pool_.idle(), goal - instance.count, policy_);
  for (Index word = 0; word < nodes.words(); ++word) pool_.take_nodes({word, nodes[word]});
  instance.count += nodes.count();
}

// The nodes that the demand has already cost nothing more against its limit on nodes, so they go first.
void Placer::raise_on_few_nodes(TermInstance& instance, std::int64_t goal, Bits nodes) {
  if (pool_.nodes_used() > 0) {
    const Bits own = pool_.shared_nodes() & nodes;
    raise_across(instance, goal, own);
    nodes -= own;
  }
  if (instance.count < goal)
    raise_across(instance, goal, nodes_with_most_room(*instance.term, goal - instance.count, nodes));
}

void Placer::raise_across(TermInstance& instance, std::int64_t goal, const Bits& nodes) {
  const auto visit = [&](Index node) {
    if (instance.count < goal) raise_in_node(instance, goal, node);
    return instance.count < goal;
  };
  const Term& term = *instance.term;
  if (policy_ == MatchPolicy::low) {
    nodes.each_while(visit);
  } else if (term.amount_of(TypeId::core) > 0 && !term.ranged_beneath && max_nodes_ >= graph_.node_count()) {
    raise_by_tightest_cores(instance, goal, nodes);
  } else {
    // Nodes that are shared already come first, because using them breaks up no idle gap.
    const Bits idle = nodes & pool_.idle();
    (nodes - idle).each_while(visit);
    if (instance.count >= goal) return;
    for (const auto& gap : pool_.availability().node_gaps(idle)) {
      for (const Index node : gap.members) {
        if (!visit(node)) return;
      }
    }
  }
}

// Offers free cores to the term, those in the shortest idle gaps first. A copy of the term is placed on a
// node as soon as enough of that node's cores have been offered.
void Placer::raise_by_tightest_cores(TermInstance& instance, std::int64_t goal, const Bits& nodes) {
  if (instance.count >= goal) return;
  auto gaps = pool_.availability().core_gaps(nodes);
  const auto order = [](const IdleGap& gap) { return std::pair(gap.length, gap.node); };
  std::ranges::make_heap(gaps, std::greater{}, order);
  std::unordered_map<Index, Bits> offered;
  while (!gaps.empty() && instance.count < goal) {
    budget_.spend(6 * steps_to_allocate);
    std::ranges::pop_heap(gaps, std::greater{}, order);
    const IdleGap gap = gaps.back();
    gaps.pop_back();
    Bits& cores = offered.try_emplace(gap.node, graph_.unit_tree_of(gap.node).units.size()).first->second;
    cores[gap.members.index] |= gap.members.bits;
    if (gaps.empty() || order(gaps.front()) != order(gap)) raise_by_count(instance, goal, gap.node, &cores);
  }
}

void Placer::raise_in_node(TermInstance& instance, std::int64_t goal, Index node) {
  const Term& term = *instance.term;
  if (!term.leaf_amounts.empty() && !term.ranged_beneath) {
    raise_by_count(instance, goal, node, nullptr);
  } else if (term.is_node()) {
    instance.count += share_vertex(instance, {node, 0}) ? 1 : 0;
  } else {
    raise_beneath(instance, goal, {node, 0});
  }
}

// Takes copies of a term with leaf amounts from one node. If `cores` is given, no other cores are used.
void Placer::raise_by_count(TermInstance& instance, std::int64_t goal, Index node, const Bits* cores) {
  const Term& term = *instance.term;
  const auto copies = std::min(goal - instance.count, copies_in_free_space(term, node, cores));
  if (copies == 0 || (term.is_node() && !instance.shared.insert({node, 0}).second)) return;
  budget_.spend(term.is_node() ? 3 * steps_to_allocate : 0);
  instance.count += copies;

  const UnitTree& unit_tree = graph_.unit_tree_of(node);
  const Bits& free = pool_.free_space(node).units;
  for (const auto& [type, amount] : term.leaf_amounts) {
    auto missing = copies * amount;
    const Bits* units = type == TypeId::core && cores != nullptr ? cores : unit_tree.units_of(type);
    if (units == nullptr) pool_.take({.node = node, .pool = {type, missing}});
    for (Index word = 0; units != nullptr && missing > 0; ++word) {
      const Mask taken = lowest_of((*units)[word] & free[word], missing);
      if (taken != 0) pool_.take({node, {word, taken}});
      missing -= std::popcount(taken);
    }
  }
}

void Placer::raise_by_slots(TermInstance& instance, std::int64_t goal, VertexRef scope) {
  const auto fill_beneath = [&](VertexRef vertex) {
    while (instance.count < goal && meet_all(instance.term->with, vertex)) ++instance.count;
  };
  const auto& enclosing_units = instance.term->enclosing_units;
  const auto first = std::ranges::lower_bound(enclosing_units, scope.unit);
  const auto end =
      std::ranges::lower_bound(enclosing_units, graph_.unit_tree_of(scope.node).units[scope.unit].end);
  if (scope.node != graph_.outer_index() || first == end) {
    fill_beneath(scope);
    return;
  }
  for (const Index unit : std::span(first, end)) fill_beneath({scope.node, unit});
}

void Placer::raise_beneath(TermInstance& instance, std::int64_t goal, VertexRef scope) {
  const Term& term = *instance.term;
  if (term.slot) {
    raise_by_slots(instance, goal, scope);
    return;
  }
  const UnitTree& unit_tree = graph_.unit_tree_of(scope.node);
  const auto& room = pool_.free_space(scope.node);
  if (scope.unit == 0 && term.with.empty()) {
    if (const auto amount = std::min(goal - instance.count, amount_in(room.pools, term.type)); amount > 0) {
      pool_.take({.node = scope.node, .pool = {term.type, amount}});
      instance.count += amount;
    }
  }
  const Bits* typed = unit_tree.units_of(term.type);
  const Index end = unit_tree.units[scope.unit].end;
  budget_.spend(steps_to_look_up + words_for(end) - word_of(scope.unit));
  for (Index word = word_of(scope.unit); typed != nullptr && word < words_for(end); ++word) {
    for (const Index unit :
         Word{word, (*typed)[word] & room.units[word] & mask_between(word, scope.unit + 1, end)}) {
      if (instance.count >= goal) return;
      const VertexRef vertex{scope.node, unit};
      if (term.exclusive ? take_vertex(term, vertex) : share_vertex(instance, vertex))
        instance.count += unit_tree.units[unit].size;
    }
  }
}

// Takes a vertex and everything beneath it, if all of that is free and holds what the term asks for.
bool Placer::take_vertex(const Term& term, VertexRef vertex) {
  const Index end = graph_.unit_tree_of(vertex.node).units[vertex.unit].end;
  const Bits& free = pool_.free_space(vertex.node).units;
  budget_.spend(steps_to_look_up + words_for(end) - word_of(vertex.unit));
  for (Index word = word_of(vertex.unit); word < words_for(end); ++word) {
    if ((mask_between(word, vertex.unit, end) & ~free[word]) != 0) return false;
  }
  std::span<const Word> nodes;
  if (vertex.node == graph_.outer_index()) nodes = graph_.topology().outer.nodes[vertex.unit];
  budget_.spend(std::ssize(nodes));
  const Checkpoint before = mark();
  if (!pool_.idle().has_all(nodes) || !meet_all(term.with, vertex)) return false;
  undo_to(before);

  for (Index word = word_of(vertex.unit); word < words_for(end); ++word) {
    pool_.take({vertex.node, {word, mask_between(word, vertex.unit, end)}});
  }
  for (const Word& word : nodes) pool_.take_nodes(word);
  return true;
}

bool Placer::share_vertex(TermInstance& instance, VertexRef vertex) {
  budget_.spend(3 * steps_to_allocate);
  return !instance.shared.contains(vertex) && meet_all(instance.term->with, vertex) &&
         instance.shared.insert(vertex).second;
}

std::int64_t Placer::copies_in_free_space(const Term& term, Index node, const Bits* cores) {
  const auto& room = pool_.free_space(node);
  const auto free = [&](TypeId type, Word units) {
    return room.units[units.index] &
           (type == TypeId::core && cores != nullptr ? (*cores)[units.index] : units.bits);
  };
  budget_.spend(steps_to_count_copies(term, graph_.unit_tree_of(node)));
  return copies_by_count(term, graph_.unit_tree_of(node), free,
                         [&](TypeId pool) { return amount_in(room.pools, pool); });
}

// How many copies of the term the node has room for. For a term without leaf amounts, that is an upper bound.
std::int64_t Placer::room_for(const Term& term, Index node) {
  const bool by_kind = term.leaf_amounts.empty() || pool_.idle().has(node);
  return by_kind ? term.copies_in_kind[graph_.kind_of(node)] : copies_in_free_space(term, node, nullptr);
}

// Narrows the nodes so that filling them in any order stays within the limit on nodes. Those are the nodes
// with room for an even share of the copies, if there are enough of them, and otherwise the roomiest.
Bits Placer::nodes_with_most_room(const Term& term, std::int64_t copies, const Bits& nodes) {
  Bits kept(graph_.node_count());
  const std::int64_t allowed = max_nodes_ - pool_.nodes_used();
  if (allowed < 1) return kept;
  const bool takes_the_lowest = policy_ == MatchPolicy::low && !term.leaf_amounts.empty();
  std::int64_t missing = allowed;
  // The room is negated, so that the roomiest sort first.
  std::vector<std::pair<std::int64_t, Index>> smaller;
  nodes.each_while([&](Index node) {
    budget_.spend(steps_to_look_up);
    const std::int64_t room = room_for(term, node);
    if (capped_product(room, allowed) < copies) {
      smaller.emplace_back(-room, node);
      return true;
    }
    kept.add(node);
    return --missing > 0 || !takes_the_lowest;
  });
  const auto roomiest_end = smaller.begin() + std::clamp<std::int64_t>(missing, 0, std::ssize(smaller));
  std::ranges::nth_element(smaller, roomiest_end);
  for (const auto& [room, node] : std::span(smaller.begin(), roomiest_end)) kept.add(node);
  return kept;
}

std::int64_t copies_on_idle(const ResourceGraph& graph, const Term& term, Index node, SearchBudget& budget) {
  const UnitTree& unit_tree = graph.unit_tree_of(node);
  if (!term.leaf_amounts.empty() || (term.is_node() && term.with.empty())) {
    budget.spend(steps_to_count_copies(term, unit_tree));
    return copies_by_count(
        term, unit_tree, [](TypeId, Word units) { return units.bits; },
        [&](TypeId pool) { return amount_in(unit_tree.pools, pool); });
  }
  return Placer(Availability(graph, budget), Bits(graph.node_count()), MatchPolicy::low).fill(term, node);
}

}  // namespace tutti::match

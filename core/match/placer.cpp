#include "core/match/placer.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/match/plan.hpp"

namespace tutti::match {

Placer::Placer(const Availability& outlook, const Bits& eligible, MatchPolicy policy, std::int64_t max_nodes)
    : graph_(outlook.graph()),
      policy_(outlook.has_calendar() ? policy : MatchPolicy::low),
      max_nodes_(max_nodes),
      stock_(outlook, eligible) {}

std::int64_t Placer::place(const Term& term, const Bits* wanted_whole) {
  wanted_whole_ = wanted_whole;
  const auto count = meet(term, {graph_.frame(), 0});
  wanted_whole_ = nullptr;
  return count;
}

void Placer::place(const Term& term, const Bits& nodes) {
  for (Index word = 0; word < nodes.words(); ++word) stock_.take_nodes({word, nodes[word]});
  if (term.count.max > term.count.min) ranges_.push_back({&term, {graph_.frame(), 0}, term.count.min});
}

void Placer::grow() {
  // Growing a site adds the ranges inside it to the end of the list, where this loop finds them.
  for (Site& site : ranges_) {
    const Count& range = site.term->count;
    const Mark before = mark();
    const auto reach = [&](std::int64_t goal) {
      undo_to(before);
      Site grown = site;
      raise(grown, goal);
      return grown.count;
    };
    const auto available = reach(range.max);
    const auto goal = largest_step(range, available);
    if ((goal != available && reach(goal) < goal) || !within_max_nodes()) undo_to(before);
  }
}

std::int64_t Placer::fill(const Term& term, Index node) {
  if (term.is_node()) return meet_all(term.with, {node, 0}) ? 1 : 0;
  Site site{&term};
  raise_beneath(site, largest_amount, {node, 0});
  return site.count;
}

bool Placer::within_max_nodes() const {
  if (max_nodes_ >= graph_.node_count()) return true;
  const Allocation allocation = stock_.allocation();
  Bits touched(graph_.node_count() + 1, allocation.whole);
  for (const auto& piece : allocation.pieces) touched.add(piece.node);
  touched.remove(graph_.frame());
  return touched.count() <= max_nodes_;
}

void Placer::undo_to(Mark mark) {
  stock_.undo_to(mark.stock);
  while (ranges_.size() > mark.ranges) ranges_.pop_back();
}

std::int64_t Placer::meet(const Term& term, Spot scope) {
  Site fixed{&term, scope};
  Site& site = term.count.max > term.count.min ? ranges_.emplace_back(fixed) : fixed;
  raise(site, term.count.min);
  return site.count;
}

bool Placer::meet_all(std::span<const Term> terms, Spot scope) {
  const Mark before = mark();
  const bool met =
      std::ranges::all_of(terms, [&](const Term& term) { return meet(term, scope) >= term.count.min; });
  if (!met) undo_to(before);
  return met;
}

void Placer::raise(Site& site, std::int64_t goal) {
  const Term& term = *site.term;
  if (site.scope.node != graph_.frame() || !goes_to_nodes(graph_, term, site.scope.unit)) {
    raise_beneath(site, goal, site.scope);
    return;
  }
  Bits nodes = term.fits;
  if (site.scope.unit != 0) nodes &= Bits(graph_.node_count(), graph_.layout().frame.nodes[site.scope.unit]);
  if (term.is_whole_nodes()) {
    raise_by_whole_nodes(site, goal, nodes);
    return;
  }
  nodes = stock_.open(nodes, term);
  if (max_nodes_ < graph_.node_count() && !term.is_node()) {
    nodes = roomiest(term, goal - site.count, nodes);
  } else if (wanted_whole_ != nullptr) {
    raise_across(site, goal, nodes - *wanted_whole_);
    nodes &= *wanted_whole_;
  }
  raise_across(site, goal, nodes);
}

void Placer::raise_by_whole_nodes(Site& site, std::int64_t goal, const Bits& candidates) {
  if (site.count >= goal) return;
  const Bits nodes = stock_.outlook().choose(candidates & stock_.idle(), goal - site.count, policy_);
  for (Index word = 0; word < nodes.words(); ++word) stock_.take_nodes({word, nodes[word]});
  site.count += nodes.count();
}

void Placer::raise_across(Site& site, std::int64_t goal, const Bits& nodes) {
  const auto visit = [&](Index node) {
    if (site.count < goal) raise_in_node(site, goal, node);
    return site.count < goal;
  };
  const Term& term = *site.term;
  if (policy_ == MatchPolicy::low) {
    nodes.each_while(visit);
  } else if (term.portion_of(TypeId::core) > 0 && !term.ranged_beneath && max_nodes_ >= graph_.node_count()) {
    raise_by_tightest_cores(site, goal, nodes);
  } else {
    // A node that is shared already has no idle gap to lose.
    const Bits idle = nodes & stock_.idle();
    (nodes - idle).each_while(visit);
    if (site.count >= goal) return;
    for (const auto& spell : stock_.outlook().node_spells(idle)) {
      for (const Index node : spell.members) visit(node);
    }
  }
}

// Offers cores to the term from the tightest on. A copy is placed once its node has offered enough.
void Placer::raise_by_tightest_cores(Site& site, std::int64_t goal, const Bits& nodes) {
  if (site.count >= goal) return;
  auto spells = stock_.outlook().core_spells(nodes);
  const auto order = [](const Spell& spell) { return std::pair(spell.length, spell.node); };
  std::ranges::make_heap(spells, std::greater{}, order);
  std::unordered_map<Index, Bits> offered;
  while (!spells.empty() && site.count < goal) {
    std::ranges::pop_heap(spells, std::greater{}, order);
    const Spell spell = spells.back();
    spells.pop_back();
    Bits& cores = offered.try_emplace(spell.node, graph_.shape_of(spell.node).units.size()).first->second;
    cores[spell.members.index] |= spell.members.bits;
    if (spells.empty() || order(spells.front()) != order(spell))
      raise_by_count(site, goal, spell.node, &cores);
  }
}

void Placer::raise_in_node(Site& site, std::int64_t goal, Index node) {
  const Term& term = *site.term;
  if (!term.portions.empty() && !term.ranged_beneath) {
    raise_by_count(site, goal, node, nullptr);
  } else if (term.is_node()) {
    site.count += share_vertex(site, {node, 0}) ? 1 : 0;
  } else {
    raise_beneath(site, goal, {node, 0});
  }
}

// If `cores` is given, uses no others.
void Placer::raise_by_count(Site& site, std::int64_t goal, Index node, const Bits* cores) {
  const Term& term = *site.term;
  const auto copies = std::min(goal - site.count, copies_in_room(term, node, cores));
  if (copies == 0 || (term.is_node() && !site.shared.insert({node, 0}).second)) return;
  site.count += copies;

  const Shape& shape = graph_.shape_of(node);
  const Bits& free = stock_.room(node).units;
  for (const auto& [type, amount] : term.portions) {
    auto missing = copies * amount;
    const Bits* units = type == TypeId::core && cores != nullptr ? cores : shape.units_of(type);
    if (units == nullptr) stock_.take({.node = node, .memory_mb = missing});
    for (Index word = 0; units != nullptr && missing > 0; ++word) {
      const Mask taken = lowest_of((*units)[word] & free[word], missing);
      if (taken != 0) stock_.take({node, {word, taken}});
      missing -= std::popcount(taken);
    }
  }
}

void Placer::raise_by_slots(Site& site, std::int64_t goal, Spot scope) {
  const auto fill_beneath = [&](Spot spot) {
    while (site.count < goal && slots_left_-- > 0 && meet_all(site.term->with, spot)) ++site.count;
  };
  const auto& homes = site.term->homes;
  const auto first = std::ranges::lower_bound(homes, scope.unit);
  const auto end = std::ranges::lower_bound(homes, graph_.shape_of(scope.node).units[scope.unit].end);
  if (scope.node != graph_.frame() || first == end) {
    fill_beneath(scope);
    return;
  }
  for (const Index home : std::span(first, end)) fill_beneath({scope.node, home});
}

void Placer::raise_beneath(Site& site, std::int64_t goal, Spot scope) {
  const Term& term = *site.term;
  if (term.slot) {
    raise_by_slots(site, goal, scope);
    return;
  }
  const Shape& shape = graph_.shape_of(scope.node);
  const auto& room = stock_.room(scope.node);
  if (term.type == TypeId::memory && scope.unit == 0 && term.with.empty()) {
    if (const auto amount = std::min(goal - site.count, room.memory_mb); amount > 0) {
      stock_.take({.node = scope.node, .memory_mb = amount});
      site.count += amount;
    }
  }
  const Bits* typed = shape.units_of(term.type);
  const Index end = shape.units[scope.unit].end;
  for (Index word = word_of(scope.unit); typed != nullptr && word < words_for(end); ++word) {
    for (const Index unit :
         Word{word, (*typed)[word] & room.units[word] & mask_between(word, scope.unit + 1, end)}) {
      if (site.count >= goal) return;
      const Spot spot{scope.node, unit};
      if (term.exclusive ? take_vertex(term, spot) : share_vertex(site, spot))
        site.count += shape.units[unit].size;
    }
  }
}

// Takes a vertex with all beneath it, if all of that is free and holds what the term asks for.
bool Placer::take_vertex(const Term& term, Spot spot) {
  const Index end = graph_.shape_of(spot.node).units[spot.unit].end;
  const Bits& free = stock_.room(spot.node).units;
  for (Index word = word_of(spot.unit); word < words_for(end); ++word) {
    if ((mask_between(word, spot.unit, end) & ~free[word]) != 0) return false;
  }
  std::span<const Word> nodes;
  if (spot.node == graph_.frame()) nodes = graph_.layout().frame.nodes[spot.unit];
  const Mark before = mark();
  if (!stock_.idle().has_all(nodes) || !meet_all(term.with, spot)) return false;
  undo_to(before);

  for (Index word = word_of(spot.unit); word < words_for(end); ++word) {
    stock_.take({spot.node, {word, mask_between(word, spot.unit, end)}});
  }
  for (const Word& word : nodes) stock_.take_nodes(word);
  return true;
}

bool Placer::share_vertex(Site& site, Spot spot) {
  return !site.shared.contains(spot) && meet_all(site.term->with, spot) && site.shared.insert(spot).second;
}

std::int64_t Placer::copies_in_room(const Term& term, Index node, const Bits* cores) {
  const auto& room = stock_.room(node);
  const auto free = [&](TypeId type, Word units) {
    return room.units[units.index] &
           (type == TypeId::core && cores != nullptr ? (*cores)[units.index] : units.bits);
  };
  return copies_by_count(term, graph_.shape_of(node), free, [&] { return room.memory_mb; });
}

// Narrows the nodes so that filling them in any order stays within the partition's limit on nodes.
Bits Placer::roomiest(const Term& term, std::int64_t copies, const Bits& nodes) {
  std::vector<std::pair<std::int64_t, Index>> rooms;
  nodes.each_while([&](Index node) {
    const bool by_kind = term.portions.empty() || stock_.idle().has(node);
    rooms.emplace_back(
        by_kind ? term.copies_in_kind[graph_.kind_of(node)] : copies_in_room(term, node, nullptr), node);
    return true;
  });
  std::ranges::stable_sort(rooms, std::greater{}, &std::pair<std::int64_t, Index>::first);
  Bits kept(graph_.node_count());
  for (std::int64_t position = 0; const auto& [room, node] : rooms) {
    if (position++ >= max_nodes_ && capped_product(room, max_nodes_) < copies) break;
    kept.add(node);
  }
  return kept;
}

std::int64_t copies_on_idle(const ResourceGraph& graph, const Term& term, Index node) {
  const Shape& shape = graph.shape_of(node);
  if (!term.portions.empty() || (term.is_node() && term.with.empty())) {
    return copies_by_count(
        term, shape, [](TypeId, Word units) { return units.bits; }, [&] { return shape.memory_mb; });
  }
  return Placer(Availability(graph), Bits(graph.node_count()), MatchPolicy::low).fill(term, node);
}

}  // namespace tutti::match

#include "core/match/outlook.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tutti::match {

bool Availability::may_hold(const Term& term) const {
  if (term.is_whole_nodes()) return has_idle_nodes(term.fits, term.count.min);
  std::int64_t missing = term.count.min;
  for (Index word = 0; word < term.fits.words() && missing > 0; ++word) {
    const Word candidates{word, open({word, term.fits[word]}, term)};
    const Mask by_kind = term.portions.empty() ? candidates.bits : idle(candidates);
    missing -= copies_by_kind(term, {word, by_kind});
    for (const Index node : Word{word, candidates.bits & ~by_kind}) {
      if (missing > 0) missing -= copies_on_shared(term, node);
    }
  }
  return missing <= 0;
}

std::int64_t Availability::copies_by_kind(const Term& term, Word nodes) const {
  if (term.copies_in_kind.size() == 1) return term.copies_in_kind.front() * std::popcount(nodes.bits);
  std::int64_t copies = 0;
  for (const Index node : nodes) copies += term.copies_in_kind[graph_->kind_of(node)];
  return copies;
}

bool Availability::has_idle_nodes(const Bits& nodes, std::int64_t count) const {
  for (Index word = 0; word < nodes.words() && count > 0; ++word) {
    if (count > std::int64_t{nodes.words() - word} * word_width) return false;
    if (const Mask found = idle({word, nodes[word]})) count -= std::popcount(found);
  }
  return count <= 0;
}

std::int64_t Availability::copies_on_shared(const Term& term, Index node) const {
  return copies_by_count(
      term, graph_->shape_of(node), [&](TypeId, Word units) { return free_units(node, units); },
      [&] { return free_memory(node); });
}

Bits Availability::choose(Bits nodes, std::int64_t count, MatchPolicy policy) const {
  if (policy == MatchPolicy::low || calendar_ == nullptr || nodes.count() <= count) {
    nodes.keep_lowest(count);
    return nodes;
  }
  Bits chosen(graph_->node_count());
  for (const auto& spell : node_spells(nodes)) {
    const Mask taken = lowest_of(spell.members.bits, count);
    chosen[spell.members.index] |= taken;
    count -= std::popcount(taken);
    if (count == 0) break;
  }
  return chosen;
}

std::vector<Spell> Availability::node_spells(const Bits& nodes) const {
  std::vector<Spell> spells;
  for (Index word = 0; word < nodes.words(); ++word) {
    if (nodes[word] == 0) continue;
    const auto first = std::ssize(spells);
    calendar_->used(word).each_idle_spell(stretch_, bounds(), nodes[word], [&](Interval spell, Mask group) {
      const Seconds length = spell.end - spell.start;
      const auto equal = std::ranges::find(spells.begin() + first, spells.end(), length, &Spell::length);
      if (equal == spells.end()) {
        spells.push_back({.length = length, .members = {word, group}});
      } else {
        equal->members.bits |= group;
      }
    });
  }
  std::ranges::sort(spells, {},
                    [](const Spell& spell) { return std::pair(spell.length, spell.members.index); });
  return spells;
}

std::vector<Spell> Availability::core_spells(const Bits& nodes) const {
  std::vector<Spell> spells;
  const auto add_node = [&](Index node, Interval not_whole) {
    const Bits& cores = *graph_->shape_of(node).units_of(TypeId::core);
    for (Index word = 0; word < cores.words(); ++word) {
      const Mask free = free_units(node, {word, cores[word]});
      if (free == 0) continue;
      calendar_->units(node, word)
          .each_idle_spell(stretch_, not_whole, free, [&](Interval spell, Mask group) {
            spells.push_back({spell.end - spell.start, node, {word, group}});
          });
    }
  };
  for (Index word = 0; word < nodes.words(); ++word) {
    if (nodes[word] == 0) continue;
    calendar_->whole(word).each_idle_spell(stretch_, bounds(), nodes[word], [&](Interval spell, Mask group) {
      for (const Index node : Word{word, group}) add_node(node, spell);
    });
  }
  return spells;
}

Interval Availability::bounds() const {
  const Interval lifetime = graph_->lifetime();
  return {std::min(stretch_.start, std::max(calendar_->horizon(), lifetime.start)), lifetime.end};
}

}  // namespace tutti::match

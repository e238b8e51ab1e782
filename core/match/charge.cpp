#include "core/match/charge.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace tutti::match {
namespace {

constexpr std::array size_members{&Size::nodes, &Size::cores, &Size::gpus};

// Works out one bound of a Charge. The lower has every range at its minimum on the smallest resources, and
// the upper has every range at its maximum on the largest.
class ChargeBound {
 public:
  ChargeBound(const ResourceGraph& graph, bool largest, SearchBudget& budget)
      : graph_(graph), largest_(largest), budget_(budget) {}

  [[nodiscard]] Size of(const CompiledRequest& compiled) const {
    const auto& node = graph_.type(TypeId::node);
    budget_.spend(2 * Steps{node.least == node.most ? compiled.eligible.words() : graph_.node_count()});
    Size size = of_all(compiled.terms, true);
    size.nodes = std::max(size.nodes, compiled.nodes_needed);
    Size all = graph_.topology().outer.unit_tree.size;
    for (Index word = 0; word < compiled.eligible.words(); ++word)
      all += graph_.size_of({word, compiled.eligible[word]});
    all.nodes = std::min(all.nodes, compiled.max_nodes);
    for (const auto member : size_members) size.*member = std::min(size.*member, all.*member);
    return size;
  }

 private:
  // Terms that lie inside nodes may share those nodes, so their nodes are counted together.
  [[nodiscard]] Size of_all(std::span<const Term> terms, bool above_nodes) const {
    Size size;
    Size packed;
    for (const auto& term : terms) {
      if (!above_nodes || !term.from_nodes() || term.is_node()) {
        size += of_term(term, above_nodes);
        continue;
      }
      const Size own = of_term(term, false);
      packed = {std::max(packed.nodes, fewest_nodes(term)), packed.cores + own.cores, packed.gpus + own.gpus};
    }
    for (const auto member : {&Size::cores, &Size::gpus}) {
      const auto in_one_node = graph_.type(TypeId::node).most.*member;
      if (in_one_node > 0) packed.nodes = std::max(packed.nodes, divide_up(packed.*member, in_one_node));
    }
    return size += packed;
  }

  [[nodiscard]] Size of_term(const Term& term, bool above_nodes) const {
    budget_.spend(steps_to_allocate);
    if (term.is_whole_nodes() && term.from_nodes()) return of_whole_nodes(term);
    const auto& type = graph_.type(term.type);
    Size each = largest_ ? type.most : type.least;
    if (term.slot || !term.exclusive) each = of_all(term.with, above_nodes && !term.is_node());
    if (term.is_node()) each.nodes = 1;
    for (const auto member : size_members) each.*member = capped_product(each.*member, copies(term));
    return each;
  }

  [[nodiscard]] std::int64_t copies(const Term& term) const {
    return largest_ ? largest_step(term, term.count.max) : term.count.min;
  }

  // For each kind of node that can serve the term, gives `value(kind)` and the number of such nodes,
  // the highest value first.
  template <class Value>
  [[nodiscard]] std::vector<std::pair<std::int64_t, std::int64_t>> supply(const Term& term,
                                                                          Value value) const {
    std::vector<std::pair<std::int64_t, std::int64_t>> kinds;
    for (std::size_t kind = 0; kind < term.copies_in_kind.size(); ++kind) {
      budget_.spend(2 * steps_to_allocate + 2 * std::ssize(graph_.topology().kinds[kind].nodes));
      std::int64_t count = 0;
      for (const auto [word, nodes] : graph_.topology().kinds[kind].nodes)
        count += std::popcount(nodes & term.usable_nodes[word]);
      if (count > 0) kinds.emplace_back(value(kind), count);
    }
    std::ranges::sort(kinds, std::greater{});
    return kinds;
  }

  [[nodiscard]] Size of_whole_nodes(const Term& term) const {
    const auto wanted = largest_ ? largest_step(term, term.usable_nodes.count()) : term.count.min;
    Size size{.nodes = wanted};
    for (const auto member : {&Size::cores, &Size::gpus}) {
      auto kinds = supply(
          term, [&](std::size_t kind) { return graph_.topology().kinds[kind].unit_tree.size.*member; });
      if (!largest_) std::ranges::reverse(kinds);
      for (auto missing = wanted; const auto& [each, count] : kinds) {
        size.*member += each * std::min(count, missing);
        missing -= std::min(count, missing);
      }
    }
    return size;
  }

  [[nodiscard]] std::int64_t fewest_nodes(const Term& term) const {
    std::int64_t nodes = 0;
    auto missing = copies(term);
    for (const auto& [each, count] :
         supply(term, [&](std::size_t kind) { return term.copies_in_kind[kind]; })) {
      if (missing <= 0) break;
      const auto taken = std::min(count, divide_up(missing, each));
      nodes += taken;
      missing -= taken * each;
    }
    return nodes;
  }

  const ResourceGraph& graph_;
  bool largest_;
  SearchBudget& budget_;
};

}  // namespace

Charge charge_of(const ResourceGraph& graph, const CompiledRequest& compiled, SearchBudget& budget) {
  if (compiled.unsatisfiable) return {};
  return {ChargeBound(graph, false, budget).of(compiled), ChargeBound(graph, true, budget).of(compiled)};
}

}  // namespace tutti::match

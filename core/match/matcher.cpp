#include "core/match/matcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/match/capacity.hpp"
#include "core/match/charge.hpp"
#include "core/match/demand_set.hpp"
#include "core/match/explain.hpp"
#include "core/match/grant_conversion.hpp"
#include "core/match/start_search.hpp"
#include "core/model/error.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {

using namespace match;
namespace {

bool holds_node(const SparseBits& nodes, Index node) {
  const auto word = std::ranges::lower_bound(nodes, word_of(node), {}, &Word::index);
  return word != nodes.end() && word->index == word_of(node) && (word->bits & mask_of(node)) != 0;
}

// Do the two sorted lists have items at the same position for which `clash` is true?
template <class Item, class Position, class Clash>
bool any_clash(const std::vector<Item>& left, const std::vector<Item>& right, Position position,
               Clash clash) {
  return std::ranges::any_of(left, [&](const Item& item) {
    const auto other = std::ranges::lower_bound(right, position(item), {}, position);
    return other != right.end() && position(*other) == position(item) && clash(item, *other);
  });
}

// Could the term use anything in this slice? The slice must be of one of the term's usable nodes.
bool wants_slice(const ResourceGraph& graph, const Term& term, const NodeSlice& slice) {
  if (term.is_whole_nodes() || term.leaf_amounts.empty()) return true;
  return std::ranges::any_of(term.leaf_amounts, [&](const LeafAmount& leaf_amount) {
    return (leaf_amount.type == TypeId::memory && slice.memory_mb > 0) ||
           graph.unit_tree_of(slice.node).count_among(leaf_amount.type, slice.units) > 0;
  });
}

}  // namespace

struct Matcher::State {
  State(std::shared_ptr<const ResourceGraph> shared, MatchPolicy chosen)
      : graph(std::move(shared)), policy(chosen), calendar(*graph) {}

  // The last few compiled requests are cached, because one job is asked about several times in a row: for a
  // probe, for a hold, and for its charge.
  const std::shared_ptr<const CompiledRequest>& compiled_for(const Demand& demand) {
    for (const auto& compiled : recently_compiled) {
      if (compiled && compiled->smallest_nodes == demand.smallest_nodes &&
          compiled->request == demand.request)
        return compiled;
    }
    return recently_compiled[compiled_count++ % recently_compiled.size()] =
               std::make_shared<const CompiledRequest>(
                   compile_request(*graph, demand.request, demand.smallest_nodes));
  }

  DemandSet demand_set(std::span<const Demand> demands) {
    std::vector<CompiledDemand> compiled_demands;
    compiled_demands.reserve(demands.size());
    for (const auto& demand : demands)
      compiled_demands.push_back({compiled_for(demand), demand.interval_at(Time{})});
    return {*graph, std::move(compiled_demands)};
  }

  [[nodiscard]] std::optional<Match> place(const DemandSet& set, Time start) const {
    auto result = set.place({&calendar, start}, policy);
    auto* allocations = std::get_if<std::vector<Allocation>>(&result);
    if (allocations == nullptr) return std::nullopt;
    return Match{start, std::move(*allocations)};
  }

  std::shared_ptr<const ResourceGraph> graph;
  MatchPolicy policy;
  Calendar calendar;
  std::array<std::shared_ptr<const CompiledRequest>, 8> recently_compiled;
  std::size_t compiled_count = 0;
};

Matcher::Matcher(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy)
    : state_(std::make_unique<State>(std::move(graph), policy)) {}
Matcher::Matcher(Matcher&&) noexcept = default;
Matcher& Matcher::operator=(Matcher&&) noexcept = default;
Matcher::~Matcher() = default;

const ResourceGraph& Matcher::graph() const { return *state_->graph; }

std::optional<Shortfall> Matcher::unsatisfiable(std::span<const Demand> demands) const {
  const auto set = state_->demand_set(demands);
  if (set.first_start() <= set.latest_start() && set.fits({})) return std::nullopt;
  return explain(set, {});
}

Charge Matcher::charge(const Demand& demand) const {
  return charge_of(graph(), *state_->compiled_for(demand));
}

std::optional<Match> Matcher::match_at(std::span<const Demand> demands, Time start) const {
  const auto set = state_->demand_set(demands);
  if (start < set.first_start() || start > set.latest_start()) return std::nullopt;
  return set.fits({&state_->calendar, start}) ? state_->place(set, start) : std::nullopt;
}

std::optional<Match> Matcher::match_earliest(std::span<const Demand> demands, Time from) const {
  const auto set = state_->demand_set(demands);
  const auto start = earliest_start(state_->calendar, set, from);
  return start ? state_->place(set, *start) : std::nullopt;
}

Shortfall Matcher::shortfall_at(std::span<const Demand> demands, Time start) const {
  return explain(state_->demand_set(demands), {&state_->calendar, start});
}

WindowPage Matcher::windows(std::span<const Demand> demands, Seconds duration, Interval range,
                            std::size_t limit, Time last_start) const {
  return find_windows(state_->calendar, state_->demand_set(demands), duration, range, limit, last_start);
}

CapacityPage Matcher::capacity(std::span<const Demand> demands, Time from, std::size_t limit) const {
  if (demands.empty()) return {.steps = {{from, 0}}};
  return find_capacity(state_->calendar, state_->demand_set(demands), from, limit);
}

Vacancy Matcher::vacancy(Time from) const { return find_vacancy(state_->calendar, from); }

bool Matcher::could_use(const Demand& demand, const Allocation& allocation) const {
  const CompiledRequest& compiled = *state_->compiled_for(demand);
  return !compiled.unsatisfiable && std::ranges::any_of(compiled.terms, [&](const Term& term) {
    const bool from_nodes = goes_to_nodes(graph(), term, 0);
    const Bits& usable = from_nodes ? term.usable_nodes : compiled.eligible;
    const auto wants_nodes = [&](const Word& nodes) { return (usable[nodes.index] & nodes.bits) != 0; };
    const auto wants = [&](const NodeSlice& slice) {
      if (slice.node == graph().outer_index()) return !from_nodes;
      return usable.has(slice.node) && wants_slice(graph(), term, slice);
    };
    return std::ranges::any_of(allocation.whole, wants_nodes) ||
           std::ranges::any_of(allocation.slices, wants);
  });
}

bool Matcher::is_free(const Allocation& allocation, Interval interval) const {
  return state_->calendar.is_free(allocation, interval);
}

Occupancy Matcher::occupy(const Allocation& allocation, Interval interval) {
  return state_->calendar.occupy(allocation, interval);
}

void Matcher::vacate(Occupancy entry) { state_->calendar.vacate(entry); }

void Matcher::forget_before(Time time) { state_->calendar.set_horizon(time); }

bool Matcher::overlap(const Allocation& left, const Allocation& right) const {
  const auto shares_whole = [](const Allocation& whole, const Allocation& shared) {
    return std::ranges::any_of(shared.slices,
                               [&](const NodeSlice& slice) { return holds_node(whole.whole, slice.node); });
  };
  const auto slices_clash = [&](const NodeSlice& one, const NodeSlice& other) {
    return (one.units.bits & other.units.bits) != 0 ||
           one.memory_mb + other.memory_mb > graph().unit_tree_of(one.node).memory_mb;
  };
  return any_clash(
             left.whole, right.whole, [](const Word& word) { return word.index; },
             [](const Word& one, const Word& other) { return (one.bits & other.bits) != 0; }) ||
         any_clash(
             left.slices, right.slices,
             [](const NodeSlice& slice) { return std::pair(slice.node, slice.units.index); }, slices_clash) ||
         shares_whole(left, right) || shares_whole(right, left);
}

Allocation Matcher::hosts(std::string_view hostlist) const {
  Bits nodes(graph().node_count());
  for (const auto& host : expand_hostlist(hostlist)) {
    const auto named = graph().names().named(host);
    if (named.empty()) throw InputError(fmt::format("the cluster has no host {}", excerpt(host)));
    if (nodes.has(named.front())) continue;
    for (const Index node : named) nodes.add(node);
  }
  return {nodes.sparse()};
}

Allocation Matcher::ranks(std::string_view idset) const {
  SparseBits nodes;
  for (const auto rank : parse_idset(idset)) {
    const auto node = graph().names().ranked(rank);
    if (!node) throw InputError(fmt::format("the cluster has no rank {}", rank));
    append(nodes, *node);
  }
  return {std::move(nodes)};
}

Allocation Matcher::everything() const {
  Allocation all{graph().all_nodes()};
  const auto units = static_cast<Index>(graph().topology().outer.unit_tree.units.size());
  for (Index word = 0; units > 1 && word < words_for(units); ++word) {
    all.slices.push_back({graph().outer_index(), {word, mask_between(word, 1, units)}});
  }
  return all;
}

Grant Matcher::describe(const Allocation& allocation) const { return grant_of(graph(), allocation); }

std::string Matcher::hostlist(const Allocation& allocation) const {
  if (allocation.slices.empty()) return graph().names().hostlist(allocation.whole);
  Bits nodes(graph().node_count(), allocation.whole);
  for (const auto& slice : allocation.slices) {
    if (slice.node != graph().outer_index()) nodes.add(slice.node);
  }
  return graph().names().hostlist(nodes.sparse());
}

ClusterSpec Matcher::subset(const Allocation& allocation) const { return cluster_of(graph(), allocation); }

std::optional<Allocation> Matcher::resolve(const Grant& grant) const { return allocation_of(graph(), grant); }

}  // namespace tutti

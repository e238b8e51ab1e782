#include "core/match/matcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/match/capacity.hpp"
#include "core/match/demand_set.hpp"
#include "core/match/explain.hpp"
#include "core/match/grant_conversion.hpp"
#include "core/match/request_cache.hpp"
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

// Is any of the slices of one of the nodes? The work follows the shorter list.
bool any_slice_of(const SparseBits& nodes, const std::vector<NodeSlice>& slices) {
  const auto is_held = [&](const NodeSlice& slice) { return holds_node(nodes, slice.node); };
  if (slices.size() <= nodes.size()) return std::ranges::any_of(slices, is_held);
  return std::ranges::any_of(nodes, [&](const Word& word) {
    return std::ranges::any_of(
        std::ranges::equal_range(slices, word.index, {},
                                 [](const NodeSlice& slice) { return word_of(slice.node); }),
        [&](const NodeSlice& slice) { return (word.bits & mask_of(slice.node)) != 0; });
  });
}

// Do the two sorted lists have items at the same position that clash? The work follows the shorter list.
template <class Item, class Position, class Clash>
bool any_clash(const std::vector<Item>& left, const std::vector<Item>& right, Position position,
               Clash clash) {
  if (left.size() > right.size()) return any_clash(right, left, position, clash);
  return std::ranges::any_of(left, [&](const Item& item) {
    const auto other = std::ranges::lower_bound(right, position(item), {}, position);
    return other != right.end() && position(*other) == position(item) && clash(item, *other);
  });
}

// Could the term use anything in this slice? The slice must be of one of the term's usable nodes.
bool wants_slice(const ResourceGraph& graph, const Term& term, const NodeSlice& slice) {
  if (term.is_whole_nodes() || term.leaf_amounts.empty()) return true;
  return std::ranges::any_of(term.leaf_amounts, [&](const LeafAmount& leaf_amount) {
    return leaf_amount.type == slice.pool.type ||
           graph.unit_tree_of(slice.node).count_among(leaf_amount.type, slice.units) > 0;
  });
}

bool could_use(const ResourceGraph& graph, const CompiledRequest& compiled, const Term& term,
               const Allocation& allocation) {
  const auto is_the_license = [&](const NodeSlice& slice) { return slice.pool.type == term.type; };
  if (term.license) return std::ranges::any_of(allocation.slices, is_the_license);
  const bool from_nodes = goes_to_nodes(graph, term, 0);
  const Bits& usable = from_nodes ? term.usable_nodes : compiled.eligible;
  const auto wants_nodes = [&](const Word& nodes) { return (usable[nodes.index] & nodes.bits) != 0; };
  const auto wants = [&](const NodeSlice& slice) {
    if (slice.node == graph.outer_index()) return !from_nodes;
    return usable.has(slice.node) && (compiled.idle_nodes_only || wants_slice(graph, term, slice));
  };
  return std::ranges::any_of(allocation.whole, wants_nodes) || std::ranges::any_of(allocation.slices, wants);
}

}  // namespace

struct Matcher::State {
  State(std::shared_ptr<const ResourceGraph> shared, MatchPolicy chosen, std::shared_ptr<SearchBudget> steps)
      : graph(std::move(shared)),
        policy(chosen),
        budget(std::move(steps)),
        calendar(*graph),
        requests(*graph, *budget) {}

  DemandSet demand_set(std::span<const Demand> demands) {
    std::vector<CompiledDemand> compiled_demands;
    compiled_demands.reserve(demands.size());
    for (const auto& demand : demands)
      compiled_demands.push_back({requests.compiled(demand), demand.interval_at(Time{})});
    return {*graph, std::move(compiled_demands), *budget};
  }

  [[nodiscard]] bool fits(const DemandSet& set, Time start) const {
    return start >= set.first_start() && start <= set.latest_start() && set.fits({&calendar, start});
  }

  [[nodiscard]] std::optional<Match> place(const DemandSet& set, Time start) const {
    auto result = set.place({&calendar, start}, policy);
    auto* allocations = std::get_if<std::vector<Allocation>>(&result);
    if (allocations == nullptr) return std::nullopt;
    return Match{start, std::move(*allocations)};
  }

  std::shared_ptr<const ResourceGraph> graph;
  MatchPolicy policy;
  std::shared_ptr<SearchBudget> budget;
  Calendar calendar;
  RequestCache requests;
};

Matcher::Matcher(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy,
                 std::shared_ptr<SearchBudget> budget)
    : state_(std::make_unique<State>(std::move(graph), policy, std::move(budget))) {}
Matcher::Matcher(Matcher&&) noexcept = default;
Matcher& Matcher::operator=(Matcher&&) noexcept = default;
Matcher::~Matcher() = default;

const ResourceGraph& Matcher::graph() const { return *state_->graph; }
SearchBudget& Matcher::budget() const { return *state_->budget; }

std::optional<Shortfall> Matcher::unsatisfiable(std::span<const Demand> demands) const {
  const auto set = state_->demand_set(demands);
  if (set.first_start() <= set.latest_start() && set.fits({})) return std::nullopt;
  return explain(set, {});
}

Charge Matcher::charge(const Demand& demand) const { return state_->requests.charge(demand); }

bool Matcher::fits_at(std::span<const Demand> demands, Time start) const {
  return state_->fits(state_->demand_set(demands), start);
}

std::optional<Match> Matcher::match_at(std::span<const Demand> demands, Time start) const {
  const auto set = state_->demand_set(demands);
  return state_->fits(set, start) ? state_->place(set, start) : std::nullopt;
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

std::function<bool(const Allocation&)> Matcher::usable_by(const Demand& demand) const {
  return [this, compiled = state_->requests.compiled(demand)](const Allocation& allocation) {
    return !compiled->unsatisfiable && std::ranges::any_of(compiled->terms, [&](const Term& term) {
      budget().spend(steps_to_look_up + std::ssize(allocation.whole) + 4 * std::ssize(allocation.slices));
      return could_use(graph(), *compiled, term, allocation);
    });
  };
}

bool Matcher::is_free(const Allocation& allocation, Interval interval) const {
  return state_->calendar.is_free(allocation, interval);
}

std::optional<WholeNodes> Matcher::as_whole_nodes(const Demand& demand) const {
  const auto compiled = state_->requests.compiled(demand);
  if (compiled->unsatisfiable || compiled->terms.size() != 1 || demand.charge) return std::nullopt;
  const Term& term = compiled->terms.front();
  if (!term.is_whole_nodes() || term.count.min != term.count.max || term.usable_nodes.none())
    return std::nullopt;

  budget().spend(4 * static_cast<Steps>(graph().node_count()));
  const SparseBits usable = term.usable_nodes.sparse();
  const Size each = graph().unit_tree_of(*usable.front().begin()).size;
  for (const Word& nodes : usable) {
    for (const Index node : nodes) {
      if (graph().unit_tree_of(node).size != each) return std::nullopt;
    }
  }
  return WholeNodes{graph().names().ranks(usable), term.count.min, {1, each.cores, each.gpus}};
}

std::optional<NodeCalendar> Matcher::node_calendar() const {
  const Calendar& calendar = state_->calendar;
  if (graph().size().nodes > most_nodes_in_a_copy || calendar.entry_count() > most_entries_in_a_copy)
    return std::nullopt;
  NodeCalendar copy{graph().names().ranks(graph().all_nodes()), graph().lifetime(), calendar.horizon(),
                    state_->policy == MatchPolicy::tight};
  calendar.each_entry([&](const Allocation& allocation, Interval interval) {
    std::string ranks = whole_ranks(allocation.slices.empty() ? allocation : with_whole_nodes(allocation));
    if (!ranks.empty()) copy.busy.push_back({std::move(ranks), interval});
  });
  // A calendar is quickest to fill in order of time.
  std::ranges::sort(copy.busy, {}, [](const BusyNodes& busy) {
    return std::tie(busy.interval.start, busy.interval.end, busy.ranks);
  });
  return copy;
}

Occupancy Matcher::occupy(const Allocation& allocation, Interval interval) {
  return state_->calendar.occupy(allocation, interval);
}

void Matcher::vacate(Occupancy entry) { state_->calendar.vacate(entry); }

void Matcher::forget_before(Time time) { state_->calendar.set_horizon(time); }

bool Matcher::overlap(const Allocation& left, const Allocation& right) const {
  const auto slices_clash = [&](const NodeSlice& one, const NodeSlice& other) {
    return (one.units.bits & other.units.bits) != 0 ||
           one.pool.amount + other.pool.amount >
               amount_in(graph().unit_tree_of(one.node).pools, one.pool.type);
  };
  return any_clash(
             left.whole, right.whole, [](const Word& word) { return word.index; },
             [](const Word& one, const Word& other) { return (one.bits & other.bits) != 0; }) ||
         any_clash(
             left.slices, right.slices, [](const NodeSlice& slice) { return slice.position(); },
             slices_clash) ||
         any_slice_of(left.whole, right.slices) || any_slice_of(right.whole, left.slices);
}

Allocation Matcher::hosts(std::string_view hostlist) const {
  Allocation nodes = known_hosts(hostlist);
  each_host(hostlist, [this](const std::string& host) {
    if (graph().names().named(host).empty())
      throw InputError(fmt::format("the cluster has no host {}", excerpt(host)));
  });
  return nodes;
}

Allocation Matcher::known_hosts(std::string_view hostlist) const {
  SearchBudget unlimited;
  return {graph().names().among_hosts(hostlist, unlimited).sparse()};
}

Allocation Matcher::known_ranks(std::string_view idset) const {
  return {graph().names().among_ranks(idset, budget()).sparse()};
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

Allocation Matcher::with_whole_nodes(const Allocation& allocation) const {
  Bits nodes(graph().node_count(), allocation.whole);
  std::vector<NodeSlice> outside;
  for (const NodeSlice& slice : allocation.slices)
    slice.node == graph().outer_index() ? outside.push_back(slice) : nodes.add(slice.node);
  return {nodes.sparse(), std::move(outside)};
}

Grant Matcher::describe(const Allocation& allocation) const { return grant_of(graph(), allocation); }

std::string Matcher::hostlist(const Allocation& allocation) const {
  if (allocation.slices.empty()) return graph().names().hostlist(allocation.whole);
  return graph().names().hostlist(with_whole_nodes(allocation).whole);
}

std::string Matcher::whole_ranks(const Allocation& allocation) const {
  return graph().names().ranks(allocation.whole);
}

ClusterSpec Matcher::subset(const Allocation& allocation) const { return cluster_of(graph(), allocation); }

std::optional<Allocation> Matcher::resolve(const Grant& grant) const { return allocation_of(graph(), grant); }

}  // namespace tutti

#include "core/match/demand_set.hpp"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "core/match/assignment.hpp"
#include "core/match/placer.hpp"

namespace tutti::match {
namespace {

// A term at the top of one demand's request.
struct TopTerm {
  std::size_t demand = 0;
  const Term* term = nullptr;  // null stands for all the terms of whole nodes, which are assigned together
  std::tuple<int, std::int64_t, std::int64_t> rank;  // lower ranks are placed first
};

// One attempt to place every term greedily, in a given order.
class GreedyPass {
 public:
  GreedyPass(const DemandSet& set, const MatchContext& context, MatchPolicy policy)
      : set_(set), demands_(set.demands()), policy_(policy), log_(set.graph()) {
    placers_.reserve(demands_.size());
    for (const auto& demand : demands_) {
      placers_.emplace_back(set.availability(demand, context), demand.compiled->eligible, policy,
                            demand.compiled->max_nodes);
      if (demands_.size() > 1) placers_.back().pool().share_log(log_, demand.interval);
    }
  }

  // Returns the position of the first term that cannot be placed, or the number of terms if all can.
  std::size_t place(std::span<const TopTerm> tops) {
    const auto whole =
        static_cast<std::size_t>(std::ranges::find(tops, nullptr, &TopTerm::term) - tops.begin());
    for (std::size_t position = 0; position < tops.size(); ++position) {
      const bool whole_to_come = position < whole && whole < tops.size();
      if (!(tops[position].term != nullptr ? place_term(tops[position], whole_to_come)
                                           : place_whole_nodes())) {
        return position;
      }
    }
    return tops.size();
  }

  [[nodiscard]] const UnmetTerm& unmet() const { return unmet_; }

  std::vector<Allocation> finish() {
    std::vector<Allocation> allocations;
    allocations.reserve(demands_.size());
    for (std::size_t demand = 0; demand < demands_.size(); ++demand) {
      take(demand, [](Placer& placer) { placer.grow(); });
      allocations.push_back(placers_[demand].pool().allocation());
    }
    return allocations;
  }

 private:
  // Lets one demand take resources, which the demands that overlap it in time then cannot have. Returns
  // whether the demand is still within its limit on nodes.
  template <class Action>
  bool take(std::size_t demand, Action action) {
    Placer& placer = placers_[demand];
    placer.pool().read_log();
    action(placer);
    placer.pool().write_log();
    unmet_ = {.demand = demand};
    return placer.within_max_nodes();
  }

  bool place_term(const TopTerm& top, bool whole_to_come) {
    Bits wanted_whole;
    if (whole_to_come) {
      wanted_whole = Bits(set_.graph().node_count());
      for (const auto& request : node_requests(whole_node_terms())) wanted_whole |= request.candidates;
    }
    std::int64_t found = 0;
    const bool allowed = take(top.demand, [&](Placer& placer) {
      found = placer.place(*top.term, whole_to_come ? &wanted_whole : nullptr);
    });
    if (found < top.term->count.min) unmet_ = {top.demand, top.term, found};
    return allowed && found >= top.term->count.min;
  }

  bool place_whole_nodes() {
    const auto tops = whole_node_terms();
    auto requests = node_requests(tops);
    if (const WholeNodeRequest* left_short = assign_nodes(requests, policy_)) {
      const TopTerm& top = tops[static_cast<std::size_t>(left_short - requests.data())];
      unmet_ = {top.demand, top.term, left_short->nodes.count()};
      return false;
    }
    for (std::size_t index = 0; index < tops.size(); ++index) {
      if (!take(tops[index].demand,
                [&](Placer& placer) { placer.place(*tops[index].term, requests[index].nodes); })) {
        return false;
      }
    }
    return true;
  }

  // Lists the terms of whole nodes, the longest demand first. Shorter demands can follow each other on one
  // node, so it is they that should ask a longer one to give nodes up.
  [[nodiscard]] std::vector<TopTerm> whole_node_terms() const {
    std::vector<TopTerm> tops;
    for (std::size_t demand = 0; demand < demands_.size(); ++demand) {
      set_.budget().spend(std::ssize(demands_[demand].compiled->terms) * steps_to_allocate);
      for (const auto& term : demands_[demand].compiled->terms) {
        if (term.is_whole_nodes()) tops.push_back({demand, &term});
      }
    }
    if (tops.size() > 1) {
      std::ranges::stable_sort(tops, std::greater{},
                               [&](const TopTerm& top) { return demands_[top.demand].interval.length(); });
    }
    return tops;
  }

  std::vector<WholeNodeRequest> node_requests(std::span<const TopTerm> tops) {
    std::vector<WholeNodeRequest> requests;
    requests.reserve(tops.size());
    for (const auto& [demand, term, rank] : tops) {
      set_.budget().spend(4 * set_.graph().steps_for_node_set());
      FreePool& pool = placers_[demand].pool();
      pool.read_log();
      requests.push_back({pool.availability(), demands_[demand].interval, term->usable_nodes & pool.idle(),
                          term->count.min});
    }
    return requests;
  }

  const DemandSet& set_;
  std::span<const CompiledDemand> demands_;
  MatchPolicy policy_;
  AllocationLog log_;
  std::vector<Placer> placers_;
  UnmetTerm unmet_;
};

// The order to try first: resources outside nodes, such as racks, then whole nodes, then terms that share
// nodes. Among the last, those with the fewest usable nodes come first, and then the largest.
decltype(TopTerm::rank) rank_of(const Term* term) {
  if (term == nullptr) return {1, 0, 0};
  if (!term->from_nodes()) return {0, 0, 0};
  return {2, term->usable_nodes.count(),
          -std::ssize(term->leaf_amounts) * largest_amount - term->amount_of(TypeId::core)};
}

std::vector<TopTerm> first_order(const DemandSet& set) {
  const auto demands = set.demands();
  std::vector<TopTerm> tops;
  bool has_whole_nodes = false;
  for (std::size_t demand = 0; demand < demands.size(); ++demand) {
    for (const auto& term : demands[demand].compiled->terms) {
      if (!term.is_whole_nodes()) tops.push_back({demand, &term});
      if (term.is_whole_nodes() && !std::exchange(has_whole_nodes, true)) tops.push_back({});
    }
  }
  if (tops.size() == 1) return tops;
  set.budget().spend(std::ssize(tops) * (steps_to_allocate + set.graph().steps_for_node_set()));
  for (TopTerm& top : tops) top.rank = rank_of(top.term);
  std::ranges::stable_sort(tops, {}, &TopTerm::rank);
  return tops;
}

// Places the terms in order. When a term fails, moves it to the front and starts again, a bounded number of
// times. Calls `done` with the pass that succeeds, or returns the first pass's unmet term.
template <class Done>
std::optional<UnmetTerm> try_orders(const DemandSet& set, const MatchContext& context, MatchPolicy policy,
                                    Done done) {
  constexpr std::size_t most_tries = 8;
  auto tops = first_order(set);
  std::optional<UnmetTerm> first_unmet;
  for (std::size_t tries = std::min(2 * tops.size(), most_tries); tries > 0; --tries) {
    GreedyPass pass(set, context, policy);
    const auto failed = static_cast<std::ptrdiff_t>(pass.place(tops));
    if (failed == std::ssize(tops)) {
      done(pass);
      return std::nullopt;
    }
    if (!first_unmet) first_unmet = pass.unmet();
    if (failed == 0) break;
    std::rotate(tops.begin(), tops.begin() + failed, tops.begin() + failed + 1);
  }
  return first_unmet;
}

}  // namespace

DemandSet::DemandSet(const ResourceGraph& graph, std::vector<CompiledDemand> demands, SearchBudget& budget)
    : graph_(&graph), budget_(&budget), demands_(std::move(demands)) {
  budget.spend((1 + std::ssize(demands_)) * steps_to_allocate);
  const Interval lifetime = graph.lifetime();
  bool possible = true;
  for (const auto& [compiled, interval] : demands_) {
    first_start_ = std::max(first_start_, lifetime.start - interval.start.time_since_epoch());
    if (lifetime.end < never)
      latest_start_ = std::min(latest_start_, lifetime.end - interval.end.time_since_epoch());
    possible = possible && !compiled->unsatisfiable && interval.length() <= compiled->max_duration;
  }
  if (!possible) latest_start_ = first_start_ - Seconds{1};

  if (!possible || demands_.size() != 1 || demands_.front().compiled->terms.size() != 1) return;
  const CompiledRequest& compiled = *demands_.front().compiled;
  const Term& term = compiled.terms.front();
  decided_by_count_ =
      goes_to_nodes(graph, term, 0) &&
      (term.is_whole_nodes() ? term.count.min <= compiled.max_nodes : !term.leaf_amounts.empty());
}

bool DemandSet::fits(const MatchContext& context) const {
  for (const auto& demand : demands_) {
    for (const auto& term : demand.compiled->terms) {
      if (goes_to_nodes(*graph_, term, 0) &&
          !availability(demand, context).may_hold(term, demand.compiled->max_nodes))
        return false;
    }
  }
  return decided_by_count_ || !try_orders(*this, context, MatchPolicy::low, [](GreedyPass&) {});
}

std::variant<std::vector<Allocation>, UnmetTerm> DemandSet::place(const MatchContext& context,
                                                                  MatchPolicy policy) const {
  std::vector<Allocation> allocations;
  std::optional<UnmetTerm> unmet = UnmetTerm{};
  const auto place_by = [&](MatchPolicy chosen) {
    unmet = try_orders(*this, context, chosen, [&](GreedyPass& pass) { allocations = pass.finish(); });
  };
  // Whatever `fits` accepts must be placed, and `fits` searches with the `low` policy, the cheapest.
  if (policy != MatchPolicy::low) budget_->finishes(budget_->left() / 2, [&] { place_by(policy); });
  if (unmet) place_by(MatchPolicy::low);
  if (unmet) return *unmet;
  return allocations;
}

Availability DemandSet::availability(const CompiledDemand& demand, const MatchContext& context) const {
  if (context.calendar == nullptr) return {*graph_, *budget_};
  return {*context.calendar, demand.at(context.start, context.slack), *budget_,
          demand.compiled->idle_nodes_only};
}

}  // namespace tutti::match

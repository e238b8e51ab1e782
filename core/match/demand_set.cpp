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
};

// One attempt to place every term greedily, in a given order.
class GreedyPass {
 public:
  GreedyPass(const DemandSet& set, const MatchContext& context, MatchPolicy policy)
      : demands_(set.demands()), policy_(policy) {
    placers_.reserve(demands_.size());
    for (const auto& demand : demands_) {
      placers_.emplace_back(set.availability(demand, context), demand.compiled->eligible, policy,
                            demand.compiled->max_nodes);
    }
  }

  // Returns the position of the first term that cannot be placed, or the number of terms if all can.
  std::size_t place(std::span<const TopTerm> tops) {
    for (std::size_t position = 0; position < tops.size(); ++position) {
      const bool whole_to_come =
          std::ranges::any_of(tops.subspan(position), [](const TopTerm& top) { return !top.term; });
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
  // Lets one demand take resources, and removes those from the pools of the demands that overlap it in time.
  // Returns whether the demand is still within its partition's limit on nodes.
  template <class Action>
  bool take(std::size_t demand, Action action) {
    Placer& placer = placers_[demand];
    const auto before = placer.pool().mark();
    action(placer);
    for (std::size_t other = 0; other < demands_.size(); ++other) {
      if (other == demand || !demands_[other].interval.overlaps(demands_[demand].interval)) continue;
      placers_[other].pool().yield_to(placer.pool(), before);
    }
    unmet_ = {.demand = demand};
    return placer.within_max_nodes();
  }

  bool place_term(const TopTerm& top, bool whole_to_come) {
    Bits wanted_whole(placers_[top.demand].pool().availability().graph().node_count());
    if (whole_to_come) {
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
    for (const auto& [demand, term] : tops) {
      const FreePool& pool = placers_[demand].pool();
      requests.push_back({pool.availability(), demands_[demand].interval, term->usable_nodes & pool.idle(),
                          term->count.min});
    }
    return requests;
  }

  std::span<const CompiledDemand> demands_;
  MatchPolicy policy_;
  std::vector<Placer> placers_;
  UnmetTerm unmet_;
};

// The order to try first: resources outside nodes, such as racks, then whole nodes, then terms that share
// nodes. Among the last, those with the fewest usable nodes come first, and then the largest.
std::vector<TopTerm> first_order(std::span<const CompiledDemand> demands) {
  std::vector<TopTerm> tops;
  bool has_whole_nodes = false;
  for (std::size_t demand = 0; demand < demands.size(); ++demand) {
    for (const auto& term : demands[demand].compiled->terms) {
      if (!term.is_whole_nodes()) tops.push_back({demand, &term});
      if (term.is_whole_nodes() && !std::exchange(has_whole_nodes, true)) tops.push_back({});
    }
  }
  if (tops.size() == 1) return tops;
  std::ranges::stable_sort(tops, {}, [](const TopTerm& top) {
    using Key = std::tuple<int, std::int64_t, std::int64_t>;
    if (top.term == nullptr) return Key(1, 0, 0);
    if (!top.term->from_nodes()) return Key(0, 0, 0);
    return Key(2, top.term->usable_nodes.count(),
               -std::ssize(top.term->leaf_amounts) * largest_amount - top.term->amount_of(TypeId::core));
  });
  return tops;
}

// Places the terms in order. When a term fails, moves it to the front and starts again, a bounded number of
// times. Calls `done` with the pass that succeeds, or returns the first pass's unmet term.
template <class Done>
std::optional<UnmetTerm> try_orders(const DemandSet& set, const MatchContext& context, MatchPolicy policy,
                                    Done done) {
  constexpr std::size_t most_tries = 8;
  auto tops = first_order(set.demands());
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

DemandSet::DemandSet(const ResourceGraph& graph, std::vector<CompiledDemand> demands)
    : graph_(&graph), demands_(std::move(demands)) {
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
  decided_by_count_ = goes_to_nodes(graph, term, 0) &&
                      (term.is_whole_nodes() || !term.leaf_amounts.empty()) &&
                      std::min<std::int64_t>(term.count.min, graph.node_count()) <= compiled.max_nodes;
}

bool DemandSet::fits(const MatchContext& context) const {
  for (const auto& demand : demands_) {
    for (const auto& term : demand.compiled->terms) {
      if (goes_to_nodes(*graph_, term, 0) && !availability(demand, context).may_hold(term)) return false;
    }
  }
  return decided_by_count_ || !try_orders(*this, context, MatchPolicy::low, [](GreedyPass&) {});
}

std::variant<std::vector<Allocation>, UnmetTerm> DemandSet::place(const MatchContext& context,
                                                                  MatchPolicy policy) const {
  std::vector<Allocation> allocations;
  const auto unmet =
      try_orders(*this, context, policy, [&](GreedyPass& pass) { allocations = pass.finish(); });
  if (!unmet) return allocations;
  // Whatever `fits` accepts must be placed, and `fits` searches with the `low` policy.
  if (policy != MatchPolicy::low) return place(context, MatchPolicy::low);
  return *unmet;
}

Availability DemandSet::availability(const CompiledDemand& demand, const MatchContext& context) const {
  if (context.calendar == nullptr) return Availability(*graph_);
  return {*context.calendar, demand.at(context.start, context.slack)};
}

}  // namespace tutti::match

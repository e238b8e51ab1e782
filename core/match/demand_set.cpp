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
struct Line {
  std::size_t demand = 0;
  const Term* term = nullptr;  // null stands for all the terms of whole nodes, which are assigned together
};

// One try at placing every term, in a given order.
class Trial {
 public:
  Trial(const DemandSet& set, const Occasion& occasion, MatchPolicy policy)
      : demands_(set.demands()), policy_(policy) {
    placers_.reserve(demands_.size());
    for (const auto& demand : demands_) {
      placers_.emplace_back(set.outlook(demand, occasion), demand.plan->eligible, policy,
                            demand.plan->max_nodes);
    }
  }

  // Returns the position of the first line that fails, or the end.
  std::size_t place(std::span<const Line> lines) {
    for (std::size_t position = 0; position < lines.size(); ++position) {
      const bool whole_to_come =
          std::ranges::any_of(lines.subspan(position), [](const Line& line) { return !line.term; });
      if (!(lines[position].term != nullptr ? place_line(lines[position], whole_to_come)
                                            : place_whole_nodes())) {
        return position;
      }
    }
    return lines.size();
  }

  [[nodiscard]] const Miss& miss() const { return miss_; }

  std::vector<Allocation> finish() {
    std::vector<Allocation> allocations;
    allocations.reserve(demands_.size());
    for (std::size_t demand = 0; demand < demands_.size(); ++demand) {
      take(demand, [](Placer& placer) { placer.grow(); });
      allocations.push_back(placers_[demand].stock().allocation());
    }
    return allocations;
  }

 private:
  // Lets one demand take resources, and removes them from the demands that overlap it in time.
  template <class Action>
  bool take(std::size_t demand, Action action) {
    Placer& placer = placers_[demand];
    const auto before = placer.stock().mark();
    action(placer);
    for (std::size_t other = 0; other < demands_.size(); ++other) {
      if (other == demand || !demands_[other].stretch.overlaps(demands_[demand].stretch)) continue;
      placers_[other].stock().yield_to(placer.stock(), before);
    }
    miss_ = {.demand = demand};
    return placer.within_max_nodes();
  }

  bool place_line(const Line& line, bool whole_to_come) {
    Bits wanted_whole(placers_[line.demand].stock().outlook().graph().node_count());
    if (whole_to_come) {
      for (const auto& claim : claims(whole_lines())) wanted_whole |= claim.candidates;
    }
    std::int64_t found = 0;
    const bool allowed = take(line.demand, [&](Placer& placer) {
      found = placer.place(*line.term, whole_to_come ? &wanted_whole : nullptr);
    });
    if (found < line.term->count.min) miss_ = {line.demand, line.term, found};
    return allowed && found >= line.term->count.min;
  }

  bool place_whole_nodes() {
    const auto lines = whole_lines();
    auto claimed = claims(lines);
    if (const Claim* left_short = assign_nodes(claimed, policy_)) {
      const Line& line = lines[static_cast<std::size_t>(left_short - claimed.data())];
      miss_ = {line.demand, line.term, left_short->nodes.count()};
      return false;
    }
    for (std::size_t index = 0; index < lines.size(); ++index) {
      if (!take(lines[index].demand,
                [&](Placer& placer) { placer.place(*lines[index].term, claimed[index].nodes); })) {
        return false;
      }
    }
    return true;
  }

  // The longest first, so that shorter ones, which can follow each other on a node, come to it for nodes.
  [[nodiscard]] std::vector<Line> whole_lines() const {
    std::vector<Line> lines;
    for (std::size_t demand = 0; demand < demands_.size(); ++demand) {
      for (const auto& term : demands_[demand].plan->terms) {
        if (term.is_whole_nodes()) lines.push_back({demand, &term});
      }
    }
    if (lines.size() > 1) {
      std::ranges::stable_sort(lines, std::greater{},
                               [&](const Line& line) { return demands_[line.demand].stretch.length(); });
    }
    return lines;
  }

  std::vector<Claim> claims(std::span<const Line> lines) {
    std::vector<Claim> claimed;
    claimed.reserve(lines.size());
    for (const auto& [demand, term] : lines) {
      const FreePool& stock = placers_[demand].stock();
      claimed.push_back(
          {stock.outlook(), demands_[demand].stretch, term->fits & stock.idle(), term->count.min});
    }
    return claimed;
  }

  std::span<const PlannedDemand> demands_;
  MatchPolicy policy_;
  std::vector<Placer> placers_;
  Miss miss_;
};

// Racks and the like, then whole nodes, then shares of nodes: the choosiest and largest first.
std::vector<Line> first_order(std::span<const PlannedDemand> demands) {
  std::vector<Line> lines;
  bool has_whole_nodes = false;
  for (std::size_t demand = 0; demand < demands.size(); ++demand) {
    for (const auto& term : demands[demand].plan->terms) {
      if (!term.is_whole_nodes()) lines.push_back({demand, &term});
      if (term.is_whole_nodes() && !std::exchange(has_whole_nodes, true)) lines.push_back({});
    }
  }
  if (lines.size() == 1) return lines;
  std::ranges::stable_sort(lines, {}, [](const Line& line) {
    using Key = std::tuple<int, std::int64_t, std::int64_t>;
    if (line.term == nullptr) return Key(1, 0, 0);
    if (!line.term->from_nodes()) return Key(0, 0, 0);
    return Key(2, line.term->fits.count(),
               -std::ssize(line.term->portions) * largest_amount - line.term->portion_of(TypeId::core));
  });
  return lines;
}

// Places the lines; when one fails, moves it to the front and starts again, a bounded number of times.
template <class Done>
std::optional<Miss> try_orders(const DemandSet& set, const Occasion& occasion, MatchPolicy policy,
                               Done done) {
  constexpr std::size_t most_tries = 8;
  auto lines = first_order(set.demands());
  std::optional<Miss> first_miss;
  for (std::size_t tries = std::min(2 * lines.size(), most_tries); tries > 0; --tries) {
    Trial trial(set, occasion, policy);
    const auto failed = static_cast<std::ptrdiff_t>(trial.place(lines));
    if (failed == std::ssize(lines)) {
      done(trial);
      return std::nullopt;
    }
    if (!first_miss) first_miss = trial.miss();
    if (failed == 0) break;
    std::rotate(lines.begin(), lines.begin() + failed, lines.begin() + failed + 1);
  }
  return first_miss;
}

}  // namespace

DemandSet::DemandSet(const ResourceGraph& graph, std::vector<PlannedDemand> demands)
    : graph_(&graph), demands_(std::move(demands)) {
  const Interval lifetime = graph.lifetime();
  bool possible = true;
  for (const auto& [plan, stretch] : demands_) {
    first_start_ = std::max(first_start_, lifetime.start - stretch.start.time_since_epoch());
    if (lifetime.end < never)
      latest_start_ = std::min(latest_start_, lifetime.end - stretch.end.time_since_epoch());
    possible = possible && !plan->flaw && stretch.length() <= plan->max_duration;
  }
  if (!possible) latest_start_ = first_start_ - Seconds{1};

  if (!possible || demands_.size() != 1 || demands_.front().plan->terms.size() != 1) return;
  const Plan& plan = *demands_.front().plan;
  const Term& term = plan.terms.front();
  decided_by_count_ = goes_to_nodes(graph, term, 0) && (term.is_whole_nodes() || !term.portions.empty()) &&
                      std::min<std::int64_t>(term.count.min, graph.node_count()) <= plan.max_nodes;
}

bool DemandSet::fits(const Occasion& occasion) const {
  for (const auto& demand : demands_) {
    for (const auto& term : demand.plan->terms) {
      if (goes_to_nodes(*graph_, term, 0) && !outlook(demand, occasion).may_hold(term)) return false;
    }
  }
  return decided_by_count_ || !try_orders(*this, occasion, MatchPolicy::low, [](Trial&) {});
}

std::variant<std::vector<Allocation>, Miss> DemandSet::place(const Occasion& occasion,
                                                             MatchPolicy policy) const {
  std::vector<Allocation> allocations;
  const auto miss = try_orders(*this, occasion, policy, [&](Trial& trial) { allocations = trial.finish(); });
  if (!miss) return allocations;
  // Whatever `fits` accepts must be placed, and it chooses the lowest.
  if (policy != MatchPolicy::low) return place(occasion, MatchPolicy::low);
  return *miss;
}

Availability DemandSet::outlook(const PlannedDemand& demand, const Occasion& occasion) const {
  if (occasion.calendar == nullptr) return Availability(*graph_);
  return {*occasion.calendar, demand.at(occasion.start, occasion.slack)};
}

}  // namespace tutti::match

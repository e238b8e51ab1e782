// The matcher's interface. A Matcher holds one cluster's resources and their calendar, and says when and
// where demands could be met. It does no I/O and reads no clock.
//
// Demands that are given together are one job's parts on this cluster, and share no resource at any moment.
// Every start is the job's: a demand is needed from the job's start plus its offset, for its length. Even the
// const methods fill a cache, so a matcher belongs to one thread.
//
// Every method that takes a demand counts its work in budget(). Within SearchBudget::finishes, such a method
// may throw BudgetExhausted, which leaves the calendar as it was.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/match/allocation.hpp"
#include "core/match/match_policy.hpp"
#include "core/match/resource_graph.hpp"
#include "core/match/search_budget.hpp"
#include "core/match/shortfall.hpp"
#include "core/model/grant.hpp"
#include "core/model/node_calendar.hpp"
#include "core/model/request.hpp"
#include "core/model/size.hpp"
#include "core/model/window.hpp"

namespace tutti {

struct Match {
  Time start{};
  std::vector<Allocation> allocations;  // one for each demand, in order
};

class Matcher {
 public:
  explicit Matcher(std::shared_ptr<const ResourceGraph> graph, MatchPolicy policy = MatchPolicy::tight,
                   std::shared_ptr<SearchBudget> budget = std::make_shared<SearchBudget>());
  Matcher(Matcher&&) noexcept;
  Matcher& operator=(Matcher&&) noexcept;
  ~Matcher();

  [[nodiscard]] const ResourceGraph& graph() const;
  [[nodiscard]] SearchBudget& budget() const;

  // Says why the demands would not fit even on the empty cluster with every node up, or returns nothing if
  // they would. Never looks at the calendar.
  [[nodiscard]] std::optional<Shortfall> unsatisfiable(std::span<const Demand> demands) const;

  // What a satisfiable demand counts for against limits. No allocation for the demand exceeds `most`.
  [[nodiscard]] Charge charge(const Demand& demand) const;

  // Whether match_at would succeed. This costs less, since it need not choose the resources.
  [[nodiscard]] bool fits_at(std::span<const Demand> demands, Time start) const;

  [[nodiscard]] std::optional<Match> match_at(std::span<const Demand> demands, Time start) const;
  [[nodiscard]] std::optional<Match> match_earliest(std::span<const Demand> demands, Time from) const;

  // Says what is short at `start`. Call this when match_at finds nothing.
  [[nodiscard]] Shortfall shortfall_at(std::span<const Demand> demands, Time start) const;

  // At most `limit` windows for a job of `duration`, cut to `range`, and only those that start by
  // `last_start`. match_at succeeds at every start that they admit. If the budget runs out once the search
  // has begun, the page has what was found until then, and is not exact.
  [[nodiscard]] WindowPage windows(std::span<const Demand> demands, Seconds duration, Interval range,
                                   std::size_t limit, Time last_start = never) const;

  // The last demand must ask for whole nodes. Says how many, up to its count, it could have beside the other
  // demands, at each start from `from` on. The first step is at `from`, and steps fall as well as rise.
  // The page ends early if the budget runs out once the search has begun.
  [[nodiscard]] CapacityPage capacity(std::span<const Demand> demands, Time from, std::size_t limit) const;

  // Upper bounds on what is free from `from` on, in a few dozen steps at most.
  [[nodiscard]] Vacancy vacancy(Time from) const;

  // Returns a test of whether the demand could use any of an allocation's resources, if they were free. The
  // test must not outlive the matcher.
  [[nodiscard]] std::function<bool(const Allocation&)> usable_by(const Demand& demand) const;

  [[nodiscard]] bool is_free(const Allocation& allocation, Interval interval) const;

  // Returns nothing unless the demand is just for a fixed count of whole nodes, all of one size.
  [[nodiscard]] std::optional<WholeNodes> as_whole_nodes(const Demand& demand) const;
  // On a plain list of nodes with this calendar, such demands get the same windows and ranks as they do here.
  // Returns nothing if the cluster or its calendar is too large to copy.
  [[nodiscard]] std::optional<NodeCalendar> node_calendar() const;

  // Adds an entry to the calendar. Entries may overlap, as when a drain lies over a booking or a hold over
  // the booking that it replaces. A resource is free only where no entry has it.
  Occupancy occupy(const Allocation& allocation, Interval interval);
  void vacate(Occupancy entry);

  // Tells the matcher that nothing before `time` will be asked about again. Entries that began
  // earlier can still be vacated.
  void forget_before(Time time);

  // Is it impossible to have both allocations at the same time?
  [[nodiscard]] bool overlap(const Allocation& left, const Allocation& right) const;

  // These return the named nodes, whole. They throw an InputError that names any node
  // which the cluster lacks.
  [[nodiscard]] Allocation hosts(std::string_view hostlist) const;
  [[nodiscard]] Allocation ranks(std::string_view idset) const;
  [[nodiscard]] Allocation everything() const;
  // Like hosts(), but leaves out the hosts that the cluster lacks.
  [[nodiscard]] Allocation known_hosts(std::string_view hostlist) const;
  // Like ranks(), but leaves out the ranks that the cluster lacks, and counts its work in budget().
  [[nodiscard]] Allocation known_ranks(std::string_view idset) const;

  // The allocation, with all of each node that it has some of.
  [[nodiscard]] Allocation with_whole_nodes(const Allocation& allocation) const;

  [[nodiscard]] Grant describe(const Allocation& allocation) const;
  [[nodiscard]] std::string hostlist(const Allocation& allocation) const;  // only describe().hosts
  [[nodiscard]] std::string whole_ranks(
      const Allocation& allocation) const;  // of the nodes that it has whole

  // Describes the allocation as a cluster: its nodes, each with only the allocated cores, GPUs and memory.
  [[nodiscard]] ClusterSpec subset(const Allocation& allocation) const;

  // The inverse of describe. Finds nodes by name, or by rank where names repeat, and returns nothing if any
  // of the resources is gone.
  [[nodiscard]] std::optional<Allocation> resolve(const Grant& grant) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti

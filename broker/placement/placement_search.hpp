// A backtracking search for clusters on which all of a job's parts could start at one given time.
// WindowSearch runs it at each start that is worth trying.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "broker/placement/cause.hpp"
#include "broker/placement/probe_cache.hpp"
#include "broker/placement/work_budget.hpp"

namespace tutti::broker {

// What one search must achieve.
struct PlacementTarget {
  Time start{};
  Time end{};                   // the placement's window must reach this far
  Seconds horizon{0};           // how far past `end` it is worth following the window
  std::size_t most_shares = 0;  // the most shares that all split parts together may be divided into
  // May flexible parts be put together on a cluster that has not yet been probed for that combination?
  bool may_combine_unprobed = true;
};

// A search gives a placement, or groups that must be probed before it can tell, or the causes of its failure.
struct PlacementResult {
  std::optional<Placement> placement;
  std::vector<PartGroup*> groups_to_probe;
  std::vector<Cause> causes;
  bool exact = true;       // false if the search was bounded and may have missed a placement
  bool exhausted = false;  // it gave up because its work had become too costly
  std::int64_t steps = 0;  // of work, as WorkBudget counts them
};

// The search is optimistic: it assumes that a group fits if its cluster has not been asked about it. When a
// placement depends on such groups, it returns them in `groups_to_probe`, and the caller searches again once
// the clusters have answered.
class PlacementSearch {
 public:
  static PlacementResult search(const SearchRequest& request, ProbeCache& cache,
                                const PlacementTarget& target);

 private:
  // A part, or one share of a split part, put on a cluster.
  struct PartAssignment {
    std::size_t part = 0;
    std::size_t cluster = 0;
    std::int64_t nodes = 0;
    std::size_t member = 0;  // its index in its cluster's group
  };
  // A cluster that could take a share of a split part, and the most nodes that it could give.
  struct SplitShare {
    PartGroup* group = nullptr;  // a group that asks for capacity
    std::int64_t most = 0;
  };

  PlacementSearch(const SearchRequest& request, ProbeCache& cache, const PlacementTarget& target);

  [[nodiscard]] bool is_ruled_out(const PartGroup& group) const;
  bool passes_quick_checks();
  void list_options(std::size_t flexible);

  // `flexible` is an index into the cache's flexible parts. Each of these assigns that part and all after it,
  // and returns true once the search is over, or false to backtrack.
  bool assign_from(std::size_t flexible);
  bool assign_unsplit(std::size_t flexible);
  bool assign_split(std::size_t flexible);
  bool choose_shares(std::size_t flexible, std::span<const SplitShare> rest, std::vector<SplitShare>& chosen,
                     std::size_t count);
  bool assign_shares(std::size_t flexible, std::span<const SplitShare> shares, std::int64_t nodes);
  template <class Then>
  bool try_assignment(std::size_t part, PartGroup* group, Then then);
  bool conclude();

  [[nodiscard]] Placement make_placement(std::span<const PartAssignment> assignments) const;
  bool within_limits(Placement& placement, std::span<const PartAssignment> assignments);
  bool route_links(Placement& placement, std::span<const PartAssignment> assignments,
                   std::vector<LimitUse>& uses);
  bool links_have_routes(const PartAssignment& assignment);
  [[nodiscard]] Interval interval_of(std::size_t part) const;
  [[nodiscard]] LimitFit fit(std::span<const LimitUse> uses);
  [[nodiscard]] std::optional<std::vector<std::string>> route(const std::string& from, const std::string& to,
                                                              const LinkSpec& link, Interval during,
                                                              std::span<const LimitUse> own, bool alone);

  // Counts one more choice, and returns whether the search has to stop there.
  bool must_give_up();
  // Notes the cause, and returns false.
  bool fail(Cause cause);

  const SearchRequest& request_;
  const JobSpec& spec_;
  ProbeCache& cache_;
  const PlacementTarget& target_;
  std::vector<PartGroup*> groups_;                // by cluster: the parts assigned so far
  std::vector<std::vector<PartGroup*>> options_;  // by flexible part: the options not ruled out
  std::vector<PartAssignment> assignments_;
  std::vector<PartGroup*> guessed_capacities_;  // groups in use whose capacity is not known yet
  std::size_t share_count_ = 0;
  std::int64_t choices_left_ = 0;
  WorkBudget budget_;
  PlacementResult result_;
};

}  // namespace tutti::broker

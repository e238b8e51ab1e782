// A backtracking search for clusters on which all of a job's parts could start at one given time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "broker/placement/cause.hpp"
#include "broker/placement/probe_cache.hpp"

namespace tutti::broker {

struct PlacementTarget {
  Time start{};
  Time end{};                        // the window must reach this far
  Seconds horizon{0};                // and need be followed no further than this beyond
  std::size_t most_shares = 0;       // of all split parts together
  bool may_combine_unprobed = true;  // may try roaming parts together where that has not been asked about
};

struct PlacementResult {
  std::optional<Placement> placement;
  std::vector<PartGroup*> groups_to_probe;
  std::vector<Cause> causes;  // if there is neither
  bool exact = true;
};

// It is hopeful: a group that no cluster has been asked about is taken to fit, and comes back as a doubt.
class PlacementSearch {
 public:
  static PlacementResult search(const SearchRequest& request, ProbeCache& cache,
                                const PlacementTarget& target);

 private:
  struct PartAssignment {
    std::size_t part = 0;
    std::size_t cluster = 0;
    std::int64_t nodes = 0;
    std::size_t member = 0;  // in its cluster's group
  };
  struct SplitShare {
    PartGroup* group = nullptr;  // elastic
    std::int64_t most = 0;
  };

  PlacementSearch(const SearchRequest& request, ProbeCache& cache, const PlacementTarget& target);

  [[nodiscard]] bool is_ruled_out(const PartGroup& group) const;
  bool passes_quick_checks();
  void list_options(std::size_t flexible);

  // Each returns true once the search is over.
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
  [[nodiscard]] LimitFit fit(std::span<const LimitUse> uses) const;
  bool fail(Cause cause);

  const SearchRequest& request_;
  const JobSpec& spec_;
  ProbeCache& cache_;
  const PlacementTarget& target_;
  std::vector<PartGroup*> groups_;                // by cluster, as seated so far
  std::vector<std::vector<PartGroup*>> options_;  // by roamer: those not ruled out
  std::vector<PartAssignment> assignments_;
  std::vector<PartGroup*> guessed_capacities_;  // elastic groups whose capacity has been guessed
  std::size_t share_count_ = 0;
  std::int64_t steps_left_ = 0;
  PlacementResult result_;
};

}  // namespace tutti::broker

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

// It is hopeful: a group that no cluster has been asked about is taken to fit, and comes back as a doubt.
class PlacementSearch {
 public:
  struct Target {
    Time start{};
    Time end{};                   // the window must reach this far
    Seconds horizon{0};           // and need be followed no further than this beyond
    std::size_t most_pieces = 0;  // of all split parts together
    bool crowd = true;            // may try roaming parts together where that has not been asked about
  };
  struct Result {
    std::optional<Placement> placement;
    std::vector<PartGroup*> doubts;
    std::vector<Cause> causes;  // if there is neither
    bool exact = true;
  };

  static Result search(const SearchRequest& request, ProbeCache& cache, const Target& target);

 private:
  struct Seat {
    std::size_t part = 0;
    std::size_t cluster = 0;
    std::int64_t nodes = 0;
    std::size_t member = 0;  // in its cluster's group
  };
  struct Share {
    PartGroup* group = nullptr;  // elastic
    std::int64_t most = 0;
  };

  PlacementSearch(const SearchRequest& request, ProbeCache& cache, const Target& target);

  [[nodiscard]] bool is_ruled_out(const PartGroup& group) const;
  bool may_begin();
  void list_options(std::size_t roamer);

  // Each returns true once the search is over.
  bool seat_from(std::size_t roamer);
  bool seat_whole(std::size_t roamer);
  bool seat_split(std::size_t roamer);
  bool choose_shares(std::size_t roamer, std::span<const Share> rest, std::vector<Share>& chosen,
                     std::size_t count);
  bool seat_shares(std::size_t roamer, std::span<const Share> shares, std::int64_t nodes);
  template <class Then>
  bool try_seat(std::size_t part, PartGroup* group, Then then);
  bool conclude();

  [[nodiscard]] Placement lay_out(std::span<const Seat> seats) const;
  bool within_limits(Placement& placement, std::span<const Seat> seats);
  bool route_links(Placement& placement, std::span<const Seat> seats, std::vector<LimitUse>& claims);
  bool links_could_reach(const Seat& seat);
  [[nodiscard]] Interval stretch_of(std::size_t part) const;
  [[nodiscard]] LimitFit fit(std::span<const LimitUse> claims) const;
  bool fail(Cause cause);

  const SearchRequest& request_;
  const JobSpec& spec_;
  ProbeCache& cache_;
  const Target& target_;
  std::vector<PartGroup*> groups_;                // by cluster, as seated so far
  std::vector<std::vector<PartGroup*>> options_;  // by roamer: those not ruled out
  std::vector<Seat> seats_;
  std::vector<PartGroup*> unmeasured_;  // elastic groups whose capacity has been guessed
  std::size_t pieces_ = 0;
  std::int64_t steps_left_ = 0;
  Result result_;
};

}  // namespace tutti::broker

// The input and the result of a window search, which looks for a start and for clusters for all of a job's
// parts.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/placement/quotas.hpp"
#include "core/model/job.hpp"
#include "core/model/window.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

// What is needed to turn a job's parts into the demands that clusters are asked about.
struct JobShape {
  std::shared_ptr<const JobSpec> spec;  // with its defaults applied
  std::vector<std::string> properties;  // that the job's queue requires of nodes
  bool smallest_nodes = false;          // see Demand::smallest_nodes
  bool fewest_nodes = false;            // see Demand::fewest_nodes

  // One part's demand on one cluster. `nodes` is the share of a split part, and 0 for any other part.
  [[nodiscard]] Demand demand(std::size_t part, const std::string& cluster, std::int64_t nodes,
                              Seconds duration) const;
};

// Returns only what bears on where a part can go. Of a script, its arguments and its options, that is whether
// there are any, and the names of the options that need a site's plugin.
Launch what_placement_needs(const Launch& launch);

Seconds length_of(const PartSpec& part, Seconds job_duration);
bool may_use(const PartSpec& part, const std::string& cluster);
bool has_later_stages(const JobSpec& spec);

// Estimates how many bytes the request takes in a message. A request that nests too deeply counts as more
// than `most_job_request_bytes`.
std::size_t estimated_bytes(const ResourceRequest& request);
inline constexpr std::size_t most_job_request_bytes = std::size_t{256} << 10;

// A cluster that the search may ask.
struct CandidateCluster {
  std::string name;
  Time soonest{};          // the earliest that it can start anything
  bool estimated = false;  // it can only estimate a start, not promise it
  // By the part's index. A part is barred if it does not name the cluster, or the cluster does not suit it.
  std::bitset<most_parts> barred;
  std::bitset<most_parts> lacks_features;  // the part would go without something that its script asks for
  bool as_if_granted = false;              // see Demand::as_if_granted
};

struct SearchRequest {
  enum class Goal {
    earliest,     // the first window, made as long as it can be up to `longest`
    all,          // every window
    feasibility,  // any placement on the empty federation
  };

  Goal goal = Goal::earliest;
  JobShape shape;
  std::string user;
  std::vector<CandidateCluster> clusters;    // a cluster that is not listed is taken to be down
  std::vector<std::string> only_estimating;  // those that are up, and left out because the start is fixed
  std::map<std::size_t, Blocker> unsuited;   // why a part has no cluster, if that is not that they are down
  Time from{};
  Time last_start = never;
  Time deadline = never;
  Seconds longest{0};    // the longest duration that the job could use
  bool explain = false;  // ask the clusters what is in the job's way

  Limits min_size;
  Limits max_size;
  std::shared_ptr<const Quotas> quotas;
  const AssociationLimits* limits = nullptr;
  Size least;  // the least that the job counts for throughout its duration, on any clusters
};

// A part, or one share of a split part, with the cluster chosen for it.
struct PlacedPart {
  std::size_t part = 0;
  std::string cluster;
  std::int64_t nodes = 0;  // the share of a split part, and 0 for any other part
  Charge charge;
};

// The hops on which one of a job's links has its bandwidth.
struct Route {
  std::int64_t from = 0;  // indexes into the placement's parts
  std::int64_t to = 0;
  std::int64_t bits_per_second = 0;
  std::vector<std::string> hops;

  TUTTI_FIELDS(from, to, bits_per_second, hops)
};

// One choice of clusters for every part, and the window through which that choice fits.
struct Placement {
  Window window;
  Seconds longest = forever;      // the longest duration that its sites allow
  std::vector<PlacedPart> parts;  // in the order of the job's parts
  std::vector<Route> routes;
  // Among the chosen clusters that only estimate, the latest of the first starts that they offered. Their
  // placeholders could all be running by then.
  Time placeholders_start{};
};

struct SearchResult {
  std::vector<Placement> placements;  // in order of start
  // What keeps the job from starting sooner, or at all. The decisive blocker comes first.
  std::vector<Blocker> blockers;
  std::vector<JobId> in_the_way;  // the jobs that the blockers name
  bool over_limit_alone = false;  // the first blocker is a limit that the job exceeds by itself
  bool exact = true;              // false if a bounded search may have missed a placement
  bool exhausted = false;         // the broker's search, or an agent's, ran out of its budget
  bool predicted = false;         // some of the answers were predicted, and not given by an agent
  // If there is no placement, bookings may be the cause, so that a later search could succeed.
  bool freed_resources_may_help = false;
  // The job's charge depends on which nodes it gets, so `smallest_nodes` would lower it.
  bool nodes_differ = false;
  // Clusters that the job may use, and that gave no answer.
  std::vector<std::string> unanswered;
  // The earliest time at which a cluster's answer may change through the passing of time alone.
  std::optional<Time> ask_again;
};

}  // namespace tutti::broker

// What a search for a job's place is given, and what it finds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/placement/quotas.hpp"
#include "core/model/job.hpp"
#include "core/model/window.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

// A job as clusters are asked about it.
struct JobShape {
  std::shared_ptr<const JobSpec> spec;  // with its defaults applied
  std::vector<std::string> properties;  // that its queue requires
  bool smallest_nodes = false;

  // `nodes` is a split part's share, and 0 for any other.
  [[nodiscard]] Demand demand(std::size_t part, const std::string& cluster, std::int64_t nodes,
                              Seconds duration) const;
};

Seconds length_of(const PartSpec& part, Seconds job_duration);
bool may_use(const PartSpec& part, const std::string& cluster);

// About how many bytes it takes to ask for these resources, or more than any bound if they nest too deeply.
std::size_t estimated_bytes(const Request& request);
inline constexpr std::size_t most_job_request_bytes = std::size_t{256} << 10;

struct CandidateCluster {
  std::string name;
  Time soonest{};
  bool estimated = false;
};

struct SearchRequest {
  enum class Goal {
    earliest,     // the first window, as long as it can be up to `longest`
    all,          // every window
    feasibility,  // any layout on the empty federation
  };

  Goal goal = Goal::earliest;
  JobShape shape;
  std::string user;
  std::vector<CandidateCluster>
      clusters;  // those that can be asked; others that parts name are taken to be down
  Time from{};
  Time last_start = never;
  Time deadline = never;
  Seconds longest{0};
  bool explain = false;

  Limits min_size;
  Limits max_size;
  std::shared_ptr<const Quotas> quotas;
  const AssociationLimits* limits = nullptr;
  Size least;  // what the job counts for throughout, wherever it lands
};

struct PlacedPart {
  std::size_t part = 0;
  std::string cluster;
  std::int64_t nodes = 0;
  Charge charge;
};

struct Route {
  std::int64_t from = 0;  // pieces
  std::int64_t to = 0;
  std::int64_t bits_per_second = 0;
  std::vector<std::string> hops;

  TUTTI_FIELDS(from, to, bits_per_second, hops)
};

// One choice of clusters for every part, and the window through which it holds.
struct Placement {
  Window window;
  Seconds longest = forever;      // that its sites allow
  std::vector<PlacedPart> parts;  // in the order of their parts
  std::vector<Route> routes;
  Time placeholders_start{};  // when its clusters that only estimate could start, were it up to them
};

struct SearchResult {
  std::vector<Placement> placements;  // in order of start
  std::vector<Blocker> blockers;      // what kept it from starting sooner, or at all; the decisive one first
  bool exact = true;
  bool freed_resources_may_help = false;  // with no layout: something that is booked may be to blame
  bool nodes_differ = false;              // so a frugal shape would count for less
  std::vector<std::string> unanswered;    // clusters that it may use, and that could not be asked
  std::optional<Time> ask_again;
};

}  // namespace tutti::broker

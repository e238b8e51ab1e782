// What one read of a site returns, in terms that fit any batch system. "Native" jobs and reservations are the
// batch system's own objects, which the agent has made for its parts.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/backends/part_id.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/model/site_reason.hpp"

namespace tutti::agent {

// What the batch system holds for some of the agent's parts.
struct NativeReservation {
  PartId id;          // of its first part
  std::string ranks;  // empty if the batch system does not tell; the reservation is then made anew
  Interval interval;
  bool overlaps = false;   // another of the agent's reservations may share its nodes for some of its time
  bool over_jobs = false;  // it opens while jobs that leave it room may still run on its nodes
  bool partial = false;    // it holds only its parts' cores and generic resources, and not whole nodes
  Amounts licenses;
  bool unconfirmed = false;  // the scheduler may yet refuse it
  std::string owner;         // its account, at a site where any user can make one under the agent's names
};

// The batch job that runs one part's shepherd.
struct NativeJob {
  enum class State {
    held,  // until admitted
    queued,
    blocked,   // held by its user or the site, who may yet release it
    stranded,  // in the queue, but it can never start
    running,
    completing,  // the site is ending it, or running its epilog
    over,
  };

  PartId part;
  std::string id;
  uid_t uid = 0;
  State state = State::queued;
  std::string ranks;  // once it runs
  Interval interval;
  // Why the job is blocked, stranded or over, or is being ended. Empty if nothing is known.
  std::string end_reason;
  std::optional<SiteReason> reason;            // why it has not started, if the site says
  bool permanently_refused = false;            // stranded, and a new job for the same part would be too
  std::optional<bool> in_partial_reservation;  // absent if it is in none
  std::optional<Time> estimated_start;         // these two are as in peer::PartStatus
  std::optional<std::int64_t> queue_position;
  std::string owner;  // its account, where `uid` does not tell accounts apart

  [[nodiscard]] bool has_nodes() const { return state == State::running || state == State::completing; }
};

inline std::string describe_end(const NativeJob& job) {
  return "the site's job " + job.id + ' ' + (job.end_reason.empty() ? "has ended" : job.end_reason);
}

// How long the site's nodes were seen to stay busy after a job.
struct EpilogSample {
  Seconds length{0};
  bool at_least = false;  // the length is only a lower bound
};

struct SiteState {
  // Nodes that are not free for some time.
  struct Load {
    enum class Kind {
      taken,       // by a running job or a reservation, whose epilog is yet to come
      planned,     // by backfill, for a pending job
      completing,  // by a job that has ended, and whose epilog begins at `epilog_from`
      down,
      powered_down,  // until the nodes could be up, were they woken now
      powering_up,
    };

    SiteLoad load;  // its `cleanup` leaves the epilog out
    Kind kind = Kind::taken;
    std::string job;  // the id of the job that causes the load, if a job does
    Time epilog_from{};
  };

  ClusterSpec cluster;
  std::string default_partition;
  std::vector<Load> load;  // everything but the agent's own reservations and the granted ones
  std::vector<GrantedReservation> granted;
  // Only the agent's own reservations and jobs.
  std::vector<NativeReservation> reservations;
  std::vector<NativeJob> jobs;

  std::shared_ptr<const SiteRules> rules;
  std::vector<TopologyLevel> topology;
  std::vector<std::string> leaf_switches;
  Amounts licenses_in_use;  // by all running jobs
  Seconds overrun{0};       // how long a job may outlast its time limit
  bool has_epilog = false;
  std::vector<EpilogSample> epilogs;  // those that have finished since the last read
};

// What read_state() must fetch from the site again. The rest may come from a cache, except for whatever the
// agent's own calls have changed since.
struct ReadScope {
  bool poll = false;  // the next listing in the regular rotation
  bool jobs = false;
  bool everything = false;  // all that a booking depends on, unless it was read in the last few seconds
  bool for_a_hold = false;  // read it even if it is that recent, because a hold will rely on the result
  bool rules = false;
};

}  // namespace tutti::agent

// One look at a site, in terms that fit any batch scheduler.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/backends/spool.hpp"
#include "agent/ledger/site_view.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/model/pending_reason.hpp"

namespace tutti::agent {

// Whole nodes, held for a time.
struct Reservation {
  PartId id;          // of its first part
  std::string ranks;  // empty if the scheduler does not tell; it is then made anew
  Interval interval;
  bool overlaps = false;      // another of the agent's may share its nodes for some of its time
  bool over_own_job = false;  // it opens while one of the agent's jobs may still run on its nodes
};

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
  std::string fate;  // why it is blocked, stranded or over, or is being ended; empty if nothing is known
  std::optional<PendingReason> reason;  // why it has not started, if the site says
  bool hopeless = false;                // stranded, and so would another job of the part be

  [[nodiscard]] bool has_nodes() const { return state == State::running || state == State::completing; }
};

inline std::string fate_in_words(const NativeJob& job) {
  return "the site's job " + job.id + ' ' + (job.fate.empty() ? "has ended" : job.fate);
}

// How long the site's nodes were seen to stay busy after a job.
struct EpilogSample {
  Seconds length{0};
  bool at_least = false;  // it may have been longer
};

struct Survey {
  struct Load {
    enum class Kind {
      taken,       // by a running job or a reservation, whose epilog is yet to come
      planned,     // by backfill, for a waiting job
      completing,  // by a job that has ended, and whose epilog begins at `epilog_from`
      down,
      powered_down,  // until the nodes could be up, were they woken now
      powering_up,
    };

    SiteLoad load;  // its `cleanup` leaves the epilog out
    Kind kind = Kind::taken;
    std::string job;  // its id, if it is one
    Time epilog_from{};
  };

  ClusterSpec cluster;
  std::string default_partition;
  std::vector<Load> load;  // all but the agent's own reservations
  std::vector<Reservation> reservations;
  std::vector<NativeJob> jobs;

  std::shared_ptr<const SiteRules> rules;
  std::vector<TopologyLevel> topology;
  Seconds overrun{0};  // how long a job may outlast its time limit
  bool has_epilog = false;
  std::vector<EpilogSample> epilogs;  // since the last survey
};

// What a survey must read from the site again. The rest may be as it was last read, except for whatever a
// call has changed since.
struct SurveyScope {
  bool poll = false;  // whatever is next in turn
  bool jobs = false;
  bool everything = false;  // that a booking depends on, unless that was read in the last few seconds
  bool for_a_hold = false;  // even so, since it will be relied on for that long
  bool rules = false;
};

}  // namespace tutti::agent

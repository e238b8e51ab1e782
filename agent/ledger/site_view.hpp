// What a ledger knows of its site: the settings from the agent's file, and the back end's latest view of the
// batch system.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/ledger/site_rules.hpp"
#include "core/match/matcher.hpp"
#include "core/model/time.hpp"
#include "core/protocol/transfer.hpp"
#include "core/protocol/views.hpp"

namespace tutti::agent {

// The limits that the site's administrator puts on the federation.
struct SiteLimits {
  std::optional<std::int64_t> nodes;    // held or booked at any one time, by all jobs together
  std::optional<Seconds> duration;      // of one part
  std::optional<Seconds> lead_time;     // how far ahead a booking may start
  std::vector<std::string> partitions;  // the partitions that may be used; empty for all
};

struct LedgerSettings {
  std::string cluster;
  std::string backend = "local";
  Guarantee guarantee = Guarantee::reserved;  // `estimated` at a site that uses placeholders
  bool granted = false;  // parts are booked only inside reservations that the site has granted
  MatchPolicy policy = MatchPolicy::tight;
  std::string store_location;         // see peer::Hello
  std::string address = "127.0.0.1";  // where other clusters reach a node; "{host}" stands for its name

  std::map<std::string, std::string> accounts;   // each user's local account; other users are refused
  std::map<std::string, std::string> forbidden;  // users who are refused despite an account, and why
  SiteLimits limits;
  bool named_only = false;  // these two are as in peer::Inventory
  std::vector<std::string> extra_options;
  bool runs_containers = false;  // likewise
  bool has_default_image = false;
  peer::StreamRules streams;
  std::string scratch;  // the folder in which an account's parts get theirs; "{account}" stands for its name

  // The time from a commit to the soonest start that the back end can meet.
  Seconds lead{0};
  // The time that is kept clear before and after a booking, where the back end needs that. On one node:
  //   | booking | margin | overhang | SiteView::extra_spacing | margin | next booking |
  Seconds margin{0};
  // The time that is kept clear after a booking, in addition to the margin.
  Seconds overhang{0};
  // How much longer a job's time limit in the batch system is than its part.
  Seconds limit_overhead{0};
  // The grace period that `overhang` and `limit_overhead` allow for. A longer one lengthens both.
  Seconds included_grace = forever;

  bool whole_nodes = false;        // a part keeps its nodes from other jobs, unless its demand shares them
  bool polled = false;             // a view of the site goes stale, so a hold waits for a fresh one
  Seconds idle_limit{120};         // how long placeholders may wait at the barrier
  Seconds longest_idle = forever;  // the most that a job's idle budget may raise that to
  Seconds prepare_ahead{2};        // a shepherd is started this long before its part's start
  Millis ready_ahead{250};  // a part is reported ready this long before its start, so go arrives in time
  Millis heartbeat{1000};   // zero for no heartbeats, where no frame can be lost
  bool durable = true;      // false to produce no records

  // The budget of one search on a small cluster; see BookingCalendar::steps_for_a_search.
  Steps search_steps = 20'000'000;
};

// What one of the site's jobs has of each of its nodes, or of the cluster's licences.
struct PartialUse {
  std::int64_t cpus = 0;  // hardware threads
  Amounts amounts;        // by the matcher's types, such as "memory", "gpu:a100" or "license/qpu"
  bool exact = true;      // if not, these are upper bounds

  bool operator==(const PartialUse&) const = default;
};

// Nodes that the site itself has taken for a time: for its own jobs or reservations, or as they are down.
struct SiteLoad {
  std::string ranks;
  Interval interval;
  bool down = false;              // the nodes have failed or are drained, so bookings on them must move
  std::string why;                // the reason, if the site gives one
  Seconds cleanup{0};             // how long the nodes may stay busy after the interval
  bool displaces = false;         // the load will not give way, so a booking that it overlaps must move
  std::optional<PartialUse> use;  // if the nodes are not taken whole. Licences have no ranks

  bool operator==(const SiteLoad&) const = default;
};

// A job of up to `most_nodes` must lie wholly within one of the groups, such as a switch's nodes.
struct TopologyLevel {
  std::int64_t most_nodes = 0;
  std::vector<std::string> groups;  // id sets of ranks

  bool operator==(const TopologyLevel&) const = default;
};

// A reservation that the site has made for some of the agent's accounts. SiteRules says for which.
struct GrantedReservation {
  std::string name;
  std::string ranks;
  std::vector<Interval> times;  // in order; more than one if it repeats
  bool is_open = false;         // the first of them has begun
  std::string partition;        // that its jobs must use, if any
  Amounts licenses;

  bool operator==(const GrantedReservation&) const = default;
};

// The site as the back end last saw it. The load leaves out what the ledger's own reservations hold, but
// includes placeholders.
struct SiteView {
  std::shared_ptr<const ResourceGraph> graph;  // the same pointer while the nodes stay the same
  std::string default_partition;
  std::vector<SiteLoad> load;
  std::shared_ptr<const SiteRules> rules;  // the same pointer while the rules stay the same; null for none
  std::vector<TopologyLevel> topology;     // the level for the smallest jobs comes first
  Seconds extra_spacing{0};  // between two bookings on a node, beyond margins and overhang; may be negative
  Seconds epilog{0};         // how long nodes stay busy after a job
  Seconds boot{0};           // how long the powered-down nodes in `load` need to boot
  std::vector<std::string> leaf_switches;   // the ranks beneath each
  std::vector<GrantedReservation> granted;  // these are not part of the load
  Seconds opening_delay{0};  // how long after a reservation opens its nodes may still be busy, or booting

  bool operator==(const SiteView&) const = default;
};

}  // namespace tutti::agent

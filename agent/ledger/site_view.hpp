// What a ledger is told of its site.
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
#include "core/protocol/views.hpp"

namespace tutti::agent {

// What the federation may hold here at once.
struct SiteLimits {
  std::optional<std::int64_t> nodes;
  std::optional<Seconds> duration;
  std::optional<Seconds> lead_time;
  std::vector<std::string> partitions;  // empty for all
};

struct LedgerSettings {
  std::string cluster;
  std::string backend = "local";
  Guarantee guarantee = Guarantee::reserved;  // `estimated` for placeholders
  MatchPolicy policy = MatchPolicy::tight;
  std::string address = "127.0.0.1";  // "{host}" stands for a node's name

  std::map<std::string, std::string> accounts;   // of federation users; others are refused
  std::map<std::string, std::string> forbidden;  // mapped users who are refused all the same, and why
  SiteLimits limits;

  Seconds lead{0};                   // from a commit to the soonest start that the back end can meet
  Seconds margin{0};                 // kept clear before and after a booking, where the back end needs that
  Seconds overhang{0};               // and this much more after it
  Seconds limit_overhead{0};         // by which a job's time limit at the site is longer than its part
  Seconds included_grace = forever;  // in those two; a longer grace adds to both
  bool whole_nodes = false;          // the site reserves a node whole, however few of its cores a part has
  bool polled = false;               // a view of the site goes stale, so a hold waits for a fresh one
  Seconds idle_limit{120};           // how long placeholders may wait at the barrier
  Seconds prepare_ahead{2};          // shepherds are started this long before their time
  Millis ready_ahead{250};           // and reported ready this long before, so that go arrives in time
  Millis heartbeat{1000};            // zero for none, where no frame can be lost
  bool durable = true;               // false to produce no records
};

// Nodes that the site itself has taken.
struct SiteLoad {
  std::string ranks;
  Interval interval;
  bool down = false;       // failed or drained, so that bookings on them must move
  std::string why;         // if the site says
  Seconds cleanup{0};      // for which the nodes may stay busy after the interval
  bool displaces = false;  // it will not give way, so a booking that it overlaps must move

  bool operator==(const SiteLoad&) const = default;
};

// A job of up to `most_nodes` must lie wholly within one of the groups, such as a switch's nodes.
struct TopologyLevel {
  std::int64_t most_nodes = 0;
  std::vector<std::string> groups;  // id sets of ranks

  bool operator==(const TopologyLevel&) const = default;
};

// A snapshot of the site. It leaves out what the ledger's own reservations hold, but includes placeholders.
struct SiteView {
  std::shared_ptr<const ResourceGraph> graph;  // the same pointer while the nodes stay the same
  std::string default_partition;
  std::vector<SiteLoad> load;
  std::shared_ptr<const SiteRules> rules;  // the same pointer while they stay the same; null for none
  std::vector<TopologyLevel> topology;     // smallest first
  Seconds extra_spacing{0};  // between two bookings on a node, beyond margins and overhang; may be negative
  Seconds epilog{0};         // for which nodes stay busy after a job
  Seconds boot{0};           // that the powered-down nodes in `load` need

  bool operator==(const SiteView&) const = default;
};

}  // namespace tutti::agent

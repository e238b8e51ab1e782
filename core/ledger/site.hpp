// What a ledger is told of its site.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/match/matcher.hpp"
#include "core/model/time.hpp"
#include "core/protocol/views.hpp"

namespace tutti {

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

  Seconds lead{0};           // from a commit to the soonest start that the back end can meet
  Seconds margin{0};         // kept clear before and after a booking, where the back end needs that
  Seconds overhang{0};       // and this much more after it
  Seconds idle_limit{120};   // how long placeholders may wait at the barrier
  Seconds prepare_ahead{2};  // shepherds are started this long before their time
  Millis ready_ahead{250};   // and reported ready this long before, so that go arrives in time
  Millis heartbeat{1000};    // zero for none, where no frame can be lost
  bool durable = true;       // false to produce no records
};

// Nodes that the site itself has taken.
struct SiteLoad {
  std::string ranks;
  Interval interval;
  bool down = false;  // failed or drained, so that bookings on them must move
  std::string why;    // if the site says

  bool operator==(const SiteLoad&) const = default;
};

// A snapshot of the site. It leaves out what the ledger's own reservations hold, but includes placeholders.
struct SiteView {
  std::shared_ptr<const ResourceGraph> graph;  // the same pointer while the nodes stay the same
  std::string default_partition;
  std::vector<SiteLoad> load;
};

}  // namespace tutti

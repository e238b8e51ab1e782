// The federation's rules, as the broker's configuration file gives them once inheritance and
// defaults are resolved.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/time.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

enum class QueuePolicy { fcfs, easy, hybrid, conservative };
constexpr auto words(QueuePolicy) { return word_list("fcfs", "easy", "hybrid", "conservative"); }

// A job with a fixed start is booked whatever its place in the queue, so a centre may want to ration them.
struct FixedStartRules {
  std::optional<std::vector<std::string>> allowed_users;  // by default, everyone
  std::optional<Seconds> lead_time;                       // how far ahead a start may be fixed
  std::optional<std::int64_t> node_hours_per_user;  // over the user's fixed starts that have yet to begin
};

struct QueueRules {
  std::optional<Seconds> default_duration;
  std::optional<Seconds> max_duration;
  Limits min_size;  // nodes, cores and GPUs, over all of a job's parts
  Limits max_size;
  std::vector<std::string> properties;                    // that nodes must have: the file's `requires`
  std::optional<std::vector<std::string>> allowed_users;  // by default, everyone
  FixedStartRules fixed_starts;
};

struct BankRules {
  std::string name;
  std::vector<std::string> users;
  std::int64_t shares = 1;
  Limits guarantee;  // nodes, cores and GPUs
  Limits limits;
  Limits user_limits;
};

struct PreemptionRules {
  Seconds delay{30};
};

struct LinkRules {
  std::string from;  // the names of two clusters
  std::string to;
  std::int64_t bits_per_second = 0;
  std::chrono::microseconds latency{0};

  bool operator==(const LinkRules&) const = default;
};

struct Policy {
  QueuePolicy queue_policy = QueuePolicy::hybrid;
  std::int64_t reservation_depth = 64;
  std::int64_t fixed_starts_per_user = 100;
  // A job fails once it has missed its start this many times for one cause at one site.
  std::int64_t max_misses = 5;
  Seconds usage_half_life = std::chrono::days{7};

  std::map<std::string, QueueRules> queues;  // each inherits what it does not set from [policy]
  QueueRules federation_rules;               // [policy] itself, used when there are no queues
  std::string default_queue;

  // In the file's order, because a user's default bank is the first that lists the user.
  std::vector<BankRules> banks;
  std::optional<PreemptionRules> preemption;
  Seconds grace{30};  // from SIGTERM to SIGKILL, whatever the cause
  std::vector<LinkRules> links;
};

}  // namespace tutti::broker

// The rules that a job meets or breaks whatever the calendar: queues, banks, and limits on time and size.
#pragma once

#include <optional>
#include <string>

#include "broker/placement/policy.hpp"
#include "core/model/job.hpp"

namespace tutti::broker {

// Fills in the queue, bank and duration that the job leaves to the policy.
void apply_defaults(JobSpec& job, const std::string& user, const Policy& policy);

// Checks every rule except those on the job's size, which depends on the nodes that the job gets.
// A violation that time alone will cure says until when it lasts.
std::optional<Blocker> find_rule_violation(const JobSpec& job, const std::string& user, const Policy& policy,
                                           Instant now);

// Checks a job with a fixed start against the rule on node-hours. `others` is what the user's other fixed
// starts have booked. Both amounts are node-seconds.
std::optional<Blocker> find_node_hours_violation(const JobSpec& job, std::int64_t own, std::int64_t others,
                                                 const Policy& policy);

std::optional<Blocker> find_size_violation(const Size& size, const Limits& min, const Limits& max,
                                           const std::string& queue);

const QueueRules& queue_rules(const Policy& policy, const std::string& queue);
const BankRules* bank_rules(const Policy& policy, const std::string& bank);

}  // namespace tutti::broker

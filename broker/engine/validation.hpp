// The checks of a job's description that need no answer from a cluster. `submit`,
// `windows` and `update` share them.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <utility>

#include "broker/clusters/federation.hpp"
#include "broker/scheduler/job_table.hpp"
#include "core/model/job.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

// Fills in the policy's defaults, and then checks the description by itself, against the policy's rules and
// against the clusters that are enrolled.
std::optional<client::Refusal> check_description(JobSpec& spec, const std::string& user, const Policy& policy,
                                                 const Federation& federation, Instant now);

// The same for the description of a job that was accepted, and whose times have been changed.
std::optional<client::Refusal> check_changed_description(const JobSpec& spec, const std::string& user,
                                                         const Policy& policy, const Federation& federation,
                                                         Instant now);

// Refuses a job if it is already too late for its fixed start or its deadline.
std::optional<client::Refusal> check_times(const JobSpec& spec, Instant now);

// Refuses a dependency that can never be met, and has each one on an array name the array's first member.
std::optional<client::Refusal> check_dependencies(std::vector<Dependency>& dependencies, bool of_member,
                                                  const JobTable& jobs);

// Refuses one more fixed start to a user who holds this many.
std::optional<client::Refusal> check_fixed_start_count(std::size_t held, const Policy& policy);

template <class... Args>
client::Refusal make_refusal(fmt::format_string<Args...> text, Args&&... args) {
  return {.text = fmt::format(text, std::forward<Args>(args)...)};
}

}  // namespace tutti::broker

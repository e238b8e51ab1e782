// Reads what a Flux instance answers into a survey.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

// From `resource.status` and `config.get`: nodes, queues, and what is down.
Survey read_flux_resources(const Json& status, const Json& config);

// Flux's limit on nodes may stand with no queue. It then makes a partition of this name.
inline constexpr std::string_view unnamed_queue = "(unnamed)";

// The attributes that read_flux_jobs needs of `job-list.list`.
Json flux_job_attributes();

// What the job list does not tell, where it can be had.
struct JobInquiries {
  std::function<std::optional<std::string>(std::int64_t job)> planned_ranks;  // estimates name no nodes
  std::function<std::string(std::int64_t job)>
      eventlog;  // an exception is listed only once the job is inactive
};

void read_flux_jobs(Survey& survey, const Json& jobs, const std::string& tag, Time now,
                    const JobInquiries& ask);

}  // namespace tutti::agent

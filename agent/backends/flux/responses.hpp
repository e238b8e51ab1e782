// Reads the responses of a Flux instance into a SiteState.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

// Reads the nodes, the queues and what is down, from `resource.status` and `config.get`.
SiteState read_flux_resources(const Json& status, const Json& config);

// An instance can have limits but no queues. It is then shown as having one partition of this name.
inline constexpr std::string_view unnamed_queue = "(unnamed)";

// The attributes that read_flux_jobs needs of `job-list.list`.
Json flux_job_attributes();

// Ways to ask for what the job list does not tell.
struct FluxJobQueries {
  // The nodes that backfill has planned for a job, which its estimated start does not name.
  std::function<std::optional<std::string>(std::int64_t job)> planned_ranks;
  // A job's event log. The job list shows an exception only once the job is inactive.
  std::function<std::string(std::int64_t job)> eventlog;
};

void read_flux_jobs(SiteState& site, const Json& jobs, const std::string& tag, Time now,
                    const FluxJobQueries& ask);

}  // namespace tutti::agent

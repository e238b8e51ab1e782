// Reads what a Flux instance answers into a survey.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

// From `resource.status` and `config.get`: nodes, queues and their limits, and what is down.
Survey read_flux_resources(const Json& status, const Json& config);

// The attributes that read_flux_jobs needs of `job-list.list`.
Json flux_job_attributes();

// The scheduler's estimates name no nodes; `planned_ranks` may know them.
void read_flux_jobs(Survey& survey, const Json& jobs, const std::string& tag, Time now,
                    const std::function<std::optional<std::string>(std::int64_t job)>& planned_ranks);

}  // namespace tutti::agent

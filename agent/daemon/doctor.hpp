// Checks a site before its first job. It can run beside the site's agent.
#pragma once

#include <vector>

#include "agent/daemon/config.hpp"
#include "core/command/diagnosis.hpp"

namespace tutti::agent {

// On Slurm and Flux it runs one short job, as the first mapped account.
std::vector<Diagnosis> examine_site(const Config& config);

}  // namespace tutti::agent

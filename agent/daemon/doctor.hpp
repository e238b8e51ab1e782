// `tutti doctor` for an agent: checks a site before its first job. It can run beside the site's agent.
#pragma once

#include <vector>

#include "agent/daemon/config.hpp"
#include "core/command/diagnosis.hpp"

namespace tutti::agent {

// At a site with a batch system this runs one short job, as the first mapped account.
std::vector<Diagnosis> examine_site(const AgentConfig& config);

}  // namespace tutti::agent

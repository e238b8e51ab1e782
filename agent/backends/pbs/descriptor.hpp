// Describes the PBS back end to the agent's daemon.
#pragma once

#include "agent/backends/backend_descriptor.hpp"

namespace tutti::agent {

BackendDescriptor pbs_descriptor();

}  // namespace tutti::agent

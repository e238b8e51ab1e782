// Describes the Kubernetes back end to the agent's daemon.
#pragma once

#include "agent/backends/backend_descriptor.hpp"

namespace tutti::agent {

BackendDescriptor kubernetes_descriptor();

}  // namespace tutti::agent

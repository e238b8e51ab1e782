// The Flux back end's entry in the table, for `source = "flux:URI"`.
#pragma once

#include "agent/backends/backend_descriptor.hpp"

namespace tutti::agent {

BackendDescriptor flux_descriptor();

}  // namespace tutti::agent

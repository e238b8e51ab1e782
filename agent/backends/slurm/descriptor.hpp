// The Slurm back end's entry in the table, for `source = "slurm:PATH"`.
#pragma once

#include "agent/backends/backend_descriptor.hpp"

namespace tutti::agent {

BackendDescriptor slurm_descriptor();

}  // namespace tutti::agent

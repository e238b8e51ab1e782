// The back end for any batch system, such as Slurm or Flux. A thread of its own talks to the batch system, so
// that a frozen controller delays no go, stop or heartbeat.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

std::unique_ptr<Backend> make_batch_backend(const BackendContext& context,
                                            std::unique_ptr<BatchSystem> batch_system,
                                            const BatchSettings& settings);

}  // namespace tutti::agent

// The back end for any batch scheduler. A thread of its own talks to the scheduler, so that a frozen
// controller delays no cue, stop or heartbeat.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/backends/batch/wishes.hpp"

namespace tutti::agent {

std::unique_ptr<Backend> make_batch_backend(const Surroundings& surroundings,
                                            std::unique_ptr<BatchSystem> scheduler,
                                            const BatchSettings& settings);

}  // namespace tutti::agent

// BatchSystem for a running Flux instance. See docs/flux.md.
#pragma once

#include <memory>

#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// Each part runs in a nested Flux instance, which has to come up before the shepherd can.
inline constexpr JobOverhead flux_overhead{.early = Seconds{10}};

inline constexpr Seconds flux_poll_interval{5};

std::unique_ptr<BatchSystem> make_flux(BatchSystemSettings settings);

}  // namespace tutti::agent

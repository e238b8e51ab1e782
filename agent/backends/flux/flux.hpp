// A running Flux instance. See docs/flux.md.
#pragma once

#include <memory>

#include "agent/backends/batch/scheduler.hpp"

namespace tutti::agent {

// A part's own instance has to come up before its shepherd can.
inline constexpr Overhead flux_overhead{.early = Seconds{10}};

inline constexpr Seconds flux_poll_interval{5};

std::unique_ptr<BatchSystem> make_flux(BatchSystemSettings settings);

}  // namespace tutti::agent

// BatchSystem for PBS, through its ordinary commands. See docs/pbs.md.
#pragma once

#include <memory>

#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// A job starts in the scheduler's next cycle, and then runs its user's login scripts.
inline constexpr JobOverhead pbs_overhead{.early = Seconds{20}, .slack = Seconds{10}};

inline constexpr Seconds pbs_poll_interval{30};

std::unique_ptr<BatchSystem> make_pbs(BatchSystemSettings settings);

}  // namespace tutti::agent

// BatchSystem for Slurm, through its ordinary commands. See docs/slurm.md.
#pragma once

#include <memory>

#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// By default Slurm starts a job up to 5 s into its reservation. Its time limits are in minutes.
inline constexpr JobOverhead slurm_overhead{.early = Seconds{15}, .slack = Seconds{70}};

// Reading everything takes five calls to the controller, and its rules a few more.
inline constexpr Seconds slurm_poll_interval{26};

std::unique_ptr<BatchSystem> make_slurm(BatchSystemSettings settings);

}  // namespace tutti::agent

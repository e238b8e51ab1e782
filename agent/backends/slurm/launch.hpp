// How a part's command is started, signalled and recorded inside its Slurm job.
#pragma once

#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

struct SlurmLaunchSettings {
  std::filesystem::path shepherd;
  bool over_time_limit = false;  // the site lets jobs run past their time limits
};

void launch_through_slurm(LaunchSpec& spec, const BookingSpec& booking, std::size_t part,
                          const SlurmLaunchSettings& settings);

}  // namespace tutti::agent

// How a shepherd in a PBS job reaches the job's other nodes, and the tasks that PBS has started for it.
#pragma once

#include <filesystem>

#include "agent/ledger/backend_messages.hpp"
#include "agent/shepherd/messages.hpp"

namespace tutti::agent {

// The files in a part's folder that are its PBS job's standard output and standard error.
inline constexpr const char* pbs_output_file = "run/output";
inline constexpr const char* pbs_error_file = "run/error-output";

struct PbsLaunchSettings {
  std::filesystem::path shepherd;
  std::filesystem::path programs;  // PBS's
  std::filesystem::path folder;    // the part's
};

void launch_through_pbs(LaunchSpec& spec, const BookingSpec& booking, std::size_t part,
                        const PbsLaunchSettings& settings);

}  // namespace tutti::agent

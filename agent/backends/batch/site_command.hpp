// Runs a batch system's own programs, such as squeue or flux, under a time-out.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/process/child_process.hpp"

namespace tutti::agent {

// The command that runs a shell script, with these as $1, $2 and so on.
std::vector<std::string> shell_command(std::string script, const std::vector<std::string>& arguments = {});

// Returns the command's output. If it fails, throws a SiteError with the end of its message. The error's kind
// is `unanswered` if the command could not be run or timed out, and `refused` otherwise.
std::string run_site_command(const Invocation& command, const WaitLimit& wait_limit,
                             std::string_view input = {}, std::span<const int> also_successes = {});

}  // namespace tutti::agent

// `tutti-shepherd --signal-tasks`: signals the tasks that a batch system has started for a job on this node,
// where the batch system has no command for that. It follows the same rules as a shepherd.
#pragma once

#include <string>

namespace tutti::agent {

// The job's processes are those that have this process's value of `job_variable`. Those that have `spared`,
// as in NAME=VALUE, are left out. Returns whether any was signalled.
bool signal_site_tasks(const std::string& job_variable, const std::string& spared, const std::string& signal);

}  // namespace tutti::agent

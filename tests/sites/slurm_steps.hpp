// Finds the processes of a test cluster's job steps, so that none outlives its test.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace tutti::test {

// A node's slurmstepds. They detach from their slurmd, but each listens on a socket in its spool.
std::vector<pid_t> step_daemons(const std::filesystem::path& spool);

}  // namespace tutti::test

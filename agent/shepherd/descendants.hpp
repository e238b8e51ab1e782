// Sorts this process's descendants by how a signal should reach each of them.
#pragma once

#include <sys/types.h>

#include <set>
#include <string_view>
#include <vector>

namespace tutti::agent {

struct Descendants {
  std::vector<pid_t> direct;     // to be sent the signal
  std::vector<pid_t> indirect;   // beneath an MPI launcher that passes it on, or bound to end with another
  std::vector<pid_t> launchers;  // such as srun, which would kill their tasks or signal them twice
  bool has_site_tasks = false;   // some launcher has tasks, which only the batch system can signal
};

// Leaves out the `spared` processes and their descendants, and the descendants of any process
// whose name is `launcher`.
Descendants sort_descendants(int signal, std::string_view launcher, const std::set<pid_t>& spared);

// Moves filters such as `tee` from `direct` to `indirect`. The signal would kill them while a process that
// handles it is still writing to them.
void spare_filters(Descendants& found, int signal);

void signal_each(const std::vector<pid_t>& processes, int signal);
void kill_descendants();

}  // namespace tutti::agent

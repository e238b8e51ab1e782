// Sorts this process's descendants by how a signal should reach each of them.
#pragma once

#include <sys/types.h>

#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/process/process_table.hpp"

namespace tutti::agent {

struct Descendants {
  std::vector<pid_t> direct;     // to be sent the signal
  std::vector<pid_t> indirect;   // beneath an MPI launcher that passes it on, or bound to end with another
  std::vector<pid_t> launchers;  // such as srun, which would kill their tasks or signal them twice
  bool has_site_tasks = false;   // some launcher has tasks, which only the batch system can signal
};

// Sorts `roots` and their descendants. Leaves out the `spared` processes with theirs, and the descendants of
// any process that has the name of one of the `launchers`.
Descendants sort_processes(std::span<const ProcessEntry> roots, std::span<const ProcessEntry> table,
                           int signal, std::span<const std::string> launchers, const std::set<pid_t>& spared);
Descendants sort_descendants(int signal, std::span<const std::string> launchers,
                             const std::set<pid_t>& spared);

// Moves filters such as `tee` from `direct` to `indirect`. The signal would kill them while a process that
// handles it is still writing to them.
void spare_filters(Descendants& found, int signal);

void signal_each(const std::vector<pid_t>& processes, int signal);
void kill_descendants();

}  // namespace tutti::agent

// This process's descendants, sorted by how a signal reaches them.
#pragma once

#include <sys/types.h>

#include <set>
#include <string_view>
#include <vector>

namespace tutti::agent {

struct Descendants {
  std::vector<pid_t> direct;     // to be sent the signal
  std::vector<pid_t> indirect;   // beneath an MPI launcher that passes it on, or bound to end with another
  std::vector<pid_t> launchers;  // the site's, which would kill their tasks or signal them twice
  bool has_site_tasks = false;   // some launcher's tasks must get it through the site
};

// Leaves out the `spared` and what descends from them, or from a process named `launcher`.
Descendants sort_descendants(int signal, std::string_view launcher, const std::set<pid_t>& spared);

// Makes indirect those, like `tee`, that the signal would kill while one that outlives it still writes to
// them.
void spare_filters(Descendants& found, int signal);

void signal_each(const std::vector<pid_t>& processes, int signal);
void kill_descendants();

}  // namespace tutti::agent

#include "agent/shepherd/descendants.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <utility>

#include "core/process/process_table.hpp"

namespace tutti::agent {
namespace {

// Distributions add suffixes, as in mpiexec.hydra.
bool is_mpi_launcher(std::string_view name) {
  return name.starts_with("mpirun") || name.starts_with("mpiexec") || name == "orterun" || name == "prterun";
}

struct Branch {
  pid_t root = 0;
  bool under_mpi = false;
  bool forwarded = false;
};

}  // namespace

Descendants sort_processes(std::span<const ProcessEntry> roots, std::span<const ProcessEntry> table,
                           int signal, std::span<const std::string> launchers,
                           const std::set<pid_t>& spared) {
  constexpr pid_t above_the_roots = -1;
  std::multimap<pid_t, ProcessEntry> children;
  for (const ProcessEntry& entry : table) children.emplace(entry.parent, entry);
  for (const ProcessEntry& root : roots) children.emplace(above_the_roots, root);

  Descendants sorted;
  for (std::vector<Branch> branches{{above_the_roots}}; !branches.empty();) {
    const Branch branch = branches.back();
    branches.pop_back();
    while (const auto child = children.extract(branch.root)) {
      const ProcessEntry& process = child.mapped();
      if (spared.contains(process.pid)) continue;
      if (!process.name.empty() && std::ranges::count(launchers, process.name) > 0) {
        sorted.launchers.push_back(process.pid);
        // Beneath an MPI launcher, the site launcher's tasks are MPI's daemons, which the signal would kill.
        sorted.has_site_tasks |= !branch.under_mpi;
        continue;
      }
      // `timeout` would signal its command a second time, even if that is a launcher.
      const bool indirect = branch.forwarded || (process.name == "timeout" && signal != SIGKILL);
      (indirect ? sorted.indirect : sorted.direct).push_back(process.pid);
      const bool mpi = is_mpi_launcher(process.name);
      branches.push_back({process.pid, branch.under_mpi || mpi,
                          branch.forwarded || (mpi && handles_signal(process.pid, signal))});
    }
  }
  return sorted;
}

Descendants sort_descendants(int signal, std::span<const std::string> launchers,
                             const std::set<pid_t>& spared) {
  const std::vector<ProcessEntry> table = list_processes();
  std::vector<ProcessEntry> children;
  std::ranges::copy_if(table, std::back_inserter(children),
                       [self = ::getpid()](const ProcessEntry& entry) { return entry.parent == self; });
  return sort_processes(children, table, signal, launchers, spared);
}

void spare_filters(Descendants& found, int signal) {
  std::vector<pid_t> writers = found.launchers;
  std::multimap<std::string, pid_t> readers;
  for (const pid_t pid : std::exchange(found.direct, {})) {
    const bool listens = handles_signal(pid, signal);
    if (listens) writers.push_back(pid);
    const std::string input = listens ? "" : pipe_of(pid, STDIN_FILENO);
    if (input.empty()) {
      found.direct.push_back(pid);
    } else {
      readers.emplace(input, pid);
    }
  }
  for (std::size_t next = 0; next < writers.size(); ++next) {
    for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
      const std::string output = pipe_of(writers[next], descriptor);
      while (const auto reader = readers.extract(output)) {
        writers.push_back(reader.mapped());
        found.indirect.push_back(reader.mapped());
      }
    }
  }
  for (const auto& [input, pid] : readers) found.direct.push_back(pid);
}

void signal_each(const std::vector<pid_t>& processes, int signal) {
  for (const pid_t pid : processes) ::kill(pid, signal);
}

void kill_descendants() { signal_each(descendants_of(std::array{::getpid()}, list_processes()), SIGKILL); }

}  // namespace tutti::agent

#include "agent/shepherd/site_tasks.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "agent/shepherd/descendants.hpp"
#include "core/model/signals.hpp"
#include "core/process/process_table.hpp"

namespace tutti::agent {

bool signal_site_tasks(const std::string& job_variable, const std::string& spared,
                       const std::string& signal) {
  const std::optional<int> number = signal_number(signal);
  const std::optional<std::string> job = variable_of(::getpid(), job_variable);
  if (!number || !job) throw std::runtime_error("only a part's shepherd can start this");
  const std::string name = spared.substr(0, spared.find('='));

  const std::vector<ProcessEntry> table = list_processes();
  std::set<pid_t> tasks;
  for (const ProcessEntry& process : table) {
    if (process.session != ::getsid(0) && variable_of(process.pid, job_variable) == job &&
        name + '=' + variable_of(process.pid, name).value_or("") != spared)
      tasks.insert(process.pid);
  }
  std::vector<ProcessEntry> roots;
  std::ranges::copy_if(table, std::back_inserter(roots), [&](const ProcessEntry& process) {
    return tasks.contains(process.pid) && !tasks.contains(process.parent);
  });

  // An MPI launcher passes signals on to the ranks beneath its own daemons.
  const std::vector<std::string> mpi_daemons{"orted", "prted", "hydra_pmi_proxy", "pmi_proxy"};
  Descendants found = sort_processes(roots, table, *number,
                                     *number == SIGKILL ? std::vector<std::string>{} : mpi_daemons, {});
  if (*number == SIGTERM) {
    spare_filters(found, SIGTERM);
  } else if (*number != SIGKILL) {
    std::erase_if(found.direct, [&](pid_t pid) { return !handles_signal(pid, *number); });
  }
  signal_each(found.direct, *number);
  if (*number == SIGTERM) signal_each(found.direct, SIGCONT);
  return !found.direct.empty();
}

}  // namespace tutti::agent

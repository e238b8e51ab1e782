// Runs Slurm's commands, in an environment where no SQUEUE_ or SBATCH_ variable can filter a listing or alter
// a job. Each throws a SiteError that has its kind.
#pragma once

#include <string>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {

class SlurmCommands {
 public:
  // With an empty `conf`, the commands use the SLURM_CONF that the agent inherited, or find their own.
  SlurmCommands(std::string conf, Seconds timeout, const std::stop_token& stop);

  // Runs a command as the agent's own account, with times in epoch seconds.
  std::string ask(std::vector<std::string> argv, Variables env = {}) const;
  std::string run_as(const Account& user, std::vector<std::string> argv, Variables env = {},
                     std::string_view input = {}) const;

 private:
  std::string run(Invocation command, std::string_view input) const;

  std::string conf_;
  Seconds timeout_;
  const std::stop_token& stop_;
};

}  // namespace tutti::agent

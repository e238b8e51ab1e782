// The checks of `tutti doctor` that are particular to PBS.
#pragma once

#include <string>
#include <vector>

#include "agent/backends/pbs/commands.hpp"
#include "agent/backends/pbs/snapshot.hpp"

namespace tutti::agent {

std::vector<Diagnosis> diagnose_pbs(const PbsSnapshot& pbs, const BatchSystemSettings& settings,
                                    const SiteState& site);

struct TrialJob {
  std::vector<std::string> command;
  Account user;
  std::filesystem::path folder;  // in which its output can be put
};

// Runs the command in a short job, and returns its output. Throws SiteError.
std::string run_trial_job(const PbsCommands& commands, const PbsSnapshot& pbs, const TrialJob& trial);

}  // namespace tutti::agent

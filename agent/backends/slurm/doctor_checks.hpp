// What `tutti doctor` says of a Slurm cluster's version, associations and limits.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "agent/backends/slurm/rules.hpp"

namespace tutti::agent {

std::vector<Diagnosis> diagnose_slurm(const SlurmRules& rules, const std::set<std::string>& accounts,
                                      const std::string& accounting_error);

}  // namespace tutti::agent

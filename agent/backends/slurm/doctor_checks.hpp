// What `tutti doctor` says of a Slurm cluster's version, associations and limits.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "agent/backends/slurm/rules.hpp"
#include "agent/backends/slurm/snapshot.hpp"

namespace tutti::agent {

std::vector<Diagnosis> diagnose_slurm(const SlurmRules& rules, const std::set<std::string>& accounts,
                                      const std::string& accounting_error);

// Lists the reservations that the agent would book in, or says why each of the site's does not serve.
Diagnosis diagnose_granted(const SlurmSnapshot& slurm, const std::vector<GrantedReservation>& granted);

}  // namespace tutti::agent

// Decides who may run jobs in one of the site's reservations, as Slurm does.
#pragma once

#include <optional>
#include <string>

#include "agent/backends/slurm/rules.hpp"

namespace tutti::agent {

// Whether the lists of users and of groups admit this local account.
bool admits_user(const SlurmPolicy& policy, const SlurmAccess& access, const std::string& user);

// As SiteRules::account_in_reservation(). An empty partition stands for any.
std::optional<std::string> account_with_access(const SlurmPolicy& policy, const SlurmAccess& access,
                                               const std::string& user, const Billing& billing,
                                               const std::string& partition);

}  // namespace tutti::agent

#include "agent/backends/slurm/doctor_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "agent/backends/batch/diagnoses.hpp"
#include "agent/backends/slurm/fields.hpp"

namespace tutti::agent {
namespace {

using Status = Diagnosis::Status;

// Releases are named YY.MM, so they compare as text.
constexpr std::string_view oldest_release = "22.05";
constexpr std::string_view newest_release = "26.05";

Diagnosis check_version(const std::string& version) {
  const std::string release = version.substr(0, oldest_release.size());
  if (release < oldest_release) {
    return {"version", Status::failed, fmt::format("Slurm {} is older than {}", version, oldest_release),
            "upgrade Slurm; older releases do not list what the agent reads"};
  }
  if (release > newest_release) {
    return {"version", Status::warning,
            fmt::format("Slurm {} is newer than {}, the last that Tutti was run on", version, newest_release),
            "try a short job before relying on it"};
  }
  return {"version", Status::ok, fmt::format("Slurm {} is supported", version)};
}

Diagnosis check_associations(const SlurmPolicy& policy, const std::set<std::string>& accounts,
                             const std::string& error) {
  if (!error.empty()) {
    return {"associations", Status::warning,
            "they cannot be read, so their limits are not foreseen: " + error,
            "let this host reach slurmdbd, and put sacctmgr on the agent's PATH"};
  }
  if (!policy.accounting) return {"associations", Status::ok, "the site does not enforce them"};
  std::vector<std::string> lacking;
  std::ranges::copy_if(accounts, std::back_inserter(lacking), [&](const std::string& name) {
    return policy.accounting->associations_of(name).empty();
  });
  if (lacking.empty()) return {"associations", Status::ok, "every mapped account has one"};
  return {"associations", Status::failed, fmt::format("there is none for {}", fmt::join(lacking, ", ")),
          fmt::format("have the site run: sacctmgr add user {} account=ACCOUNT", lacking.front())};
}

// Reports the limits that a job of one node would meet in each partition, under the user's
// default account and QOS.
Diagnosis check_limits(const SlurmRules& rules, const std::string& account) {
  std::vector<std::string> usable;
  std::string refusal;
  for (const SlurmPartition& partition : rules.policy().partitions) {
    Demand demand{.request = whole_nodes(1), .billing = Billing{}};
    demand.request.partition = partition.name;
    const RuleVerdict verdict =
        rules.check_part(account, demand, {1, partition.cpus_per_node / partition.cpus_per_core});
    if (verdict.refusal && !verdict.too_small) {
      refusal = *verdict.refusal;
    } else if (verdict.longest >= forever) {
      usable.push_back(partition.name + " with no time limit");
    } else {
      usable.push_back(
          fmt::format("{} for {}, by {}", partition.name, to_text(verdict.longest), verdict.longest_by));
    }
  }
  return limits_diagnosis(account, usable, refusal,
                          "raise that limit, or have jobs name another account or QOS");
}

}  // namespace

std::vector<Diagnosis> diagnose_slurm(const SlurmRules& rules, const std::set<std::string>& accounts,
                                      const std::string& accounting_error) {
  const SlurmPolicy& policy = rules.policy();
  std::vector<Diagnosis> found{check_version(policy.config.version),
                               check_associations(policy, accounts, accounting_error)};
  for (const std::string& account : accounts) found.push_back(check_limits(rules, account));
  if (policy.config.has_submit_plugin && policy.accounting && policy.foresee_limits) {
    found.push_back({"limits", Status::warning, "a job_submit plugin may change the limits that a job meets",
                     "if it picks a job's account or QOS, set foresee-limits = false"});
  }
  if (accounts.contains("nobody")) {
    found.push_back({"users", Status::warning,
                     "newer Slurm takes no job or reservation for the account nobody",
                     "map that user to another account"});
  }
  const std::vector<std::string>& hidden = policy.config.private_data;
  if (::geteuid() != 0 && (lists(hidden, "jobs") || lists(hidden, "reservations"))) {
    found.push_back({"visibility", Status::warning,
                     "PrivateData may hide other users' work from this account",
                     "run the agent as root or an operator, or expect starts later than those shown"});
  }
  return found;
}

Diagnosis diagnose_granted(const SlurmSnapshot& slurm, const std::vector<GrantedReservation>& granted) {
  std::vector<std::string> others;
  others.reserve(slurm.reservations.size());
  for (const SlurmReservation& reservation : slurm.reservations)
    others.push_back(reservation.name + ' ' + slurm.why_not_offered(reservation).value_or("is over"));
  return granted_diagnosis(granted, others);
}

}  // namespace tutti::agent

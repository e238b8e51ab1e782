#include "agent/backends/slurm/reservation_access.hpp"

#include <algorithm>
#include <span>

#include "agent/backends/slurm/fields.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

bool only_denies(const std::vector<std::string>& list) {
  return list.empty() || list.front().starts_with('-');
}

bool admits_one_of(const std::vector<std::string>& list, std::span<const std::string> names) {
  const bool denies = only_denies(list);
  return denies != std::ranges::any_of(names, [&](const std::string& name) {
           return lists(list, (denies ? "-" : "") + name);
         });
}

// A reservation for an account is also for the accounts below it.
bool admits_association(const SlurmAccounting& accounting, const SlurmAccess& access,
                        const SlurmAssociation& association, const std::string& qos) {
  std::vector<std::string> lineage{association.account};
  for (const SlurmAssociation* above : accounting.lineage_of(association.account))
    lineage.push_back(above->account);
  return admits_one_of(access.accounts, lineage) &&
         admits_one_of(access.qos, std::array{qos.empty() ? association.default_qos : lower_case(qos)});
}

// Where Slurm enforces no associations, anybody may claim any account. One is chosen for a user only if the
// reservation names that user too.
std::optional<std::string> claimed_account(const SlurmAccess& access, const Billing& billing) {
  if (!admits_one_of(access.qos, std::array{lower_case(billing.qos)})) return std::nullopt;
  if (admits_one_of(access.accounts, std::array{lower_case(billing.account)})) return billing.account;
  const bool names_user = !only_denies(access.users) || !access.groups.empty();
  return billing.account.empty() && names_user ? std::optional{access.accounts.front()} : std::nullopt;
}

}  // namespace

bool admits_user(const SlurmPolicy& policy, const SlurmAccess& access, const std::string& user) {
  std::vector<std::string> groups;
  if (const auto known = policy.groups.find(user); known != policy.groups.end())
    groups.assign(known->second.begin(), known->second.end());
  return access != SlurmAccess{} && admits_one_of(access.users, {&user, 1}) &&
         admits_one_of(access.groups, groups);
}

std::optional<std::string> account_with_access(const SlurmPolicy& policy, const SlurmAccess& access,
                                               const std::string& user, const Billing& billing,
                                               const std::string& partition) {
  if (!admits_user(policy, access, user) ||
      (!partition.empty() && !admits_one_of(access.partitions, {&partition, 1})))
    return std::nullopt;
  if (!policy.accounting) return claimed_account(access, billing);

  const SlurmAccounting& accounting = *policy.accounting;
  const SlurmAssociation* own = accounting.association(user, billing.account, partition);
  if (own != nullptr && admits_association(accounting, access, *own, billing.qos)) return billing.account;
  for (const SlurmAssociation* other : accounting.associations_of(user)) {
    const bool applies = (billing.account.empty() || other->account == lower_case(billing.account)) &&
                         (partition.empty() || other->partition.empty() || other->partition == partition);
    if (applies && admits_association(accounting, access, *other, billing.qos)) return other->account;
  }
  return std::nullopt;
}

}  // namespace tutti::agent

#include "agent/backends/slurm/accounting.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "agent/backends/slurm/fields.hpp"
#include "core/formats/quantities.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using LimitKind = SlurmLimitKind;

// The limits that `scontrol show assoc_mgr` lists for an association or a QOS.
constexpr std::array limits_in_assoc_mgr{LimitKind::max_wall_per_job,   LimitKind::max_tres_per_job,
                                         LimitKind::max_tres_per_node,  LimitKind::max_tres_minutes_per_job,
                                         LimitKind::min_tres_per_job,   LimitKind::group_tres,
                                         LimitKind::group_tres_minutes, LimitKind::group_tres_run_minutes,
                                         LimitKind::group_wall,         LimitKind::max_jobs,
                                         LimitKind::max_submit_jobs,    LimitKind::group_jobs,
                                         LimitKind::group_submit_jobs};

// The limits in the columns of `qos_format`. A QOS's MaxJobsPU and MaxSubmitJobsPU are read as MaxJobs and
// MaxSubmitJobs, because they override those limits of an association.
constexpr std::array limits_in_qos_columns{
    LimitKind::max_tres_per_user, LimitKind::max_tres_per_account, LimitKind::max_jobs,
    LimitKind::max_submit_jobs,   LimitKind::max_jobs_per_account, LimitKind::max_submit_jobs_per_account};

// Slurm's Grp limits are on all the jobs of an account and of the accounts beneath it.
bool is_group_limit(LimitKind kind) {
  using enum SlurmLimitKind;
  return kind == group_tres || kind == group_tres_minutes || kind == group_tres_run_minutes ||
         kind == group_wall || kind == group_jobs || kind == group_submit_jobs;
}

// Turns "physics(4)" into "physics".
std::string without_id(std::string_view name) { return std::string(name.substr(0, name.find('('))); }

// The amount in use, which is 2 in an item such as "cpu=8(2)".
std::int64_t usage_in(std::string_view item) {
  const auto open = item.find('(');
  return open == std::string_view::npos ? 0 : leading_number(item.substr(open + 1)).value_or(0);
}

// Reads a list such as "60" or "cpu=N(0),node=3(1)". N is no limit, and what is in
// use follows in parentheses.
void add_limits(std::vector<SlurmLimit>& limits, SlurmLimit limit, std::string_view list) {
  for (std::string_view item : split(list, ',')) {
    const auto equals = item.find('=');
    const std::string_view unnamed = counts_jobs(limit.kind) ? "job" : "";
    limit.tres = equals == std::string_view::npos ? unnamed : item.substr(0, equals);
    item.remove_prefix(equals == std::string_view::npos ? 0 : equals + 1);
    const auto amount = leading_number(item);
    if (!amount) continue;
    limit.amount = limit.tres == "mem" ? parse_memory_mb(item.substr(0, item.find('('))) : *amount;
    limit.used = usage_in(item);
    limits.push_back(limit);
  }
}

std::vector<SlurmLimit> limits_in(const SlurmRecord& record, const std::string& owner, bool of_qos) {
  std::vector<SlurmLimit> limits;
  for (const LimitKind kind : limits_in_assoc_mgr)
    add_limits(limits, {.kind = kind, .owner = owner, .of_qos = of_qos}, record[to_word(kind)]);
  for (const std::string_view item : split(record["GrpTRESRunMins"], ',')) {
    for (SlurmLimit& limit : limits) {
      if (limit.kind == SlurmLimitKind::group_tres_minutes && item.starts_with(limit.tres + '='))
        limit.used += usage_in(item);
    }
  }
  return limits;
}

// Rows of `sacctmgr --parsable2` that have so many fields.
std::vector<std::vector<std::string_view>> sacctmgr_rows(std::string_view listing, std::size_t width) {
  std::vector<std::vector<std::string_view>> rows;
  for (const std::string_view line : split(listing, '\n')) {
    if (auto fields = split(line, '|'); fields.size() == width) rows.push_back(std::move(fields));
  }
  return rows;
}

}  // namespace

bool counts_pending_jobs(SlurmLimitKind kind) {
  using enum SlurmLimitKind;
  return kind == max_submit_jobs || kind == group_submit_jobs || kind == max_submit_jobs_per_account;
}

bool counts_jobs(SlurmLimitKind kind) {
  using enum SlurmLimitKind;
  return kind == max_jobs || kind == group_jobs || kind == max_jobs_per_account || counts_pending_jobs(kind);
}

Tres read_tres(std::string_view list) {
  std::vector<SlurmLimit> items;
  add_limits(items, {}, list);
  Tres tres;
  for (const SlurmLimit& item : items) tres[item.tres] = item.amount;
  return tres;
}

SlurmAccounting::SlurmAccounting(std::string_view assoc_mgr, std::string_view associations,
                                 std::string_view qos) {
  for (const SlurmRecord& record : slurm_records(assoc_mgr, "ClusterName")) {
    SlurmAssociation read{std::string(record["Account"]), without_id(record["UserName"]),
                          std::string(record["Partition"]), without_id(record["ParentAccount"]),
                          record["DefAssoc"] == "Yes"};
    const std::string owner =
        (read.user.empty() ? "" : read.user + "'s association with ") + "the account " + read.account;
    read.limits = limits_in(record, owner, false);
    (read.user.empty() ? accounts_[read.account] : users_.emplace_back()) = read;
  }
  for (const SlurmRecord& record : slurm_records(assoc_mgr, "QOS")) {
    const std::string name = without_id(record["QOS"]);
    qos_[name].limits = limits_in(record, "QOS " + name, true);
  }
  for (const auto& row : sacctmgr_rows(associations, 5)) {
    for (SlurmAssociation& user : users_) {
      if (user.user != row[0] || user.account != row[1] || user.partition != row[2]) continue;
      user.qos = comma_list(row[4]);
      user.default_qos = !row[3].empty() ? row[3] : user.qos.size() == 1 ? row[4] : "normal";
    }
  }
  for (const auto& row : sacctmgr_rows(qos, 2 + limits_in_qos_columns.size())) {
    const std::string name(row[0]);
    qos_[name].flags = comma_list(row[1]);
    for (std::size_t column = 2; const LimitKind kind : limits_in_qos_columns)
      add_limits(qos_[name].limits, {.kind = kind, .owner = "QOS " + name, .of_qos = true}, row[column++]);
  }
}

std::vector<const SlurmAssociation*> SlurmAccounting::associations_of(const std::string& user) const {
  std::vector<const SlurmAssociation*> found;
  for (const SlurmAssociation& association : users_) {
    if (association.user == user) found.push_back(&association);
  }
  return found;
}

const SlurmAssociation* SlurmAccounting::association(const std::string& user, const std::string& account,
                                                     const std::string& partition) const {
  const auto own = associations_of(user);
  const auto usual = std::ranges::find_if(own, &SlurmAssociation::is_default);
  const std::string wanted = account.empty() && usual != own.end() ? (*usual)->account : lower_case(account);
  const SlurmAssociation* general = nullptr;
  for (const SlurmAssociation* association : own) {
    if (association->account != wanted) continue;
    if (association->partition.empty()) general = association;
    if (lower_case(association->partition) == lower_case(partition)) return association;
  }
  return general;
}

std::vector<const SlurmAssociation*> SlurmAccounting::lineage_of(const std::string& account) const {
  std::vector<const SlurmAssociation*> lineage;
  for (auto next = accounts_.find(account); next != accounts_.end() && lineage.size() < accounts_.size();
       next = accounts_.find(next->second.parent)) {
    lineage.push_back(&next->second);
  }
  return lineage;
}

bool SlurmAccounting::qos_has_flag(const std::string& name, std::string_view flag) const {
  const auto found = qos_.find(name);
  return found != qos_.end() && lists(found->second.flags, flag);
}

bool SlurmAccounting::any_qos_has_flag(std::string_view flag) const {
  return std::ranges::any_of(qos_, [flag](const auto& qos) { return lists(qos.second.flags, flag); });
}

std::vector<SlurmLimit> SlurmAccounting::limits_on(const SlurmAssociation& association,
                                                   const std::string& qos,
                                                   const std::string& partition_qos) const {
  std::vector<SlurmLimit> limits;
  std::set<std::pair<LimitKind, std::string>> settled;
  const bool job_first = qos_has_flag(qos, "OverPartQOS");
  for (const std::string& name : {job_first ? qos : partition_qos, job_first ? partition_qos : qos}) {
    if (!qos_.contains(name)) continue;
    for (const SlurmLimit& limit : qos_.at(name).limits) {
      if (settled.emplace(limit.kind, limit.tres).second) limits.push_back(limit);
    }
  }
  const auto is_open = [&](const SlurmLimit& limit) { return !settled.contains({limit.kind, limit.tres}); };
  std::ranges::copy_if(association.limits, std::back_inserter(limits), is_open);
  // A user's association has inherited its accounts' other limits already.
  for (const SlurmAssociation* account : lineage_of(association.account)) {
    std::ranges::copy_if(account->limits, std::back_inserter(limits), [&](const SlurmLimit& limit) {
      return is_group_limit(limit.kind) && is_open(limit);
    });
  }
  return limits;
}

}  // namespace tutti::agent

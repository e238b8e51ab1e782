// Slurm's associations and QOS, and the limits that they put on a job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/fields.hpp"

namespace tutti::agent {

// Amounts of trackable resources (TRES) by Slurm's names: "cpu", "node", "mem" in megabytes, "gres/gpu". Two
// more names are Tutti's own: "" for time in minutes, and "job" for a number of jobs.
using Tres = std::map<std::string, std::int64_t>;

// Reads a list such as "cpu=8,mem=2G".
Tres read_tres(std::string_view list);

// In Slurm's names, PJ is per job, PN per node, PU per user and PA per account.
enum class SlurmLimitKind {
  max_wall_per_job,
  max_tres_per_job,
  max_tres_per_node,
  max_tres_minutes_per_job,
  min_tres_per_job,
  group_tres,
  group_tres_minutes,
  group_tres_run_minutes,
  group_wall,
  max_jobs,
  max_submit_jobs,
  group_jobs,
  group_submit_jobs,
  max_tres_per_user,
  max_tres_per_account,
  max_jobs_per_account,
  max_submit_jobs_per_account,
};
constexpr auto words(SlurmLimitKind) {
  return word_list("MaxWallPJ", "MaxTRESPJ", "MaxTRESPN", "MaxTRESMinsPJ", "MinTRESPJ", "GrpTRES",
                   "GrpTRESMins", "GrpTRESRunMins", "GrpWall", "MaxJobs", "MaxSubmitJobs", "GrpJobs",
                   "GrpSubmitJobs", "MaxTRESPU", "MaxTRESPA", "MaxJobsPA", "MaxSubmitJobsPA");
}

// Whether the limit is on a number of jobs, and whether pending jobs count towards it too.
bool counts_jobs(SlurmLimitKind kind);
bool counts_pending_jobs(SlurmLimitKind kind);

struct SlurmLimit {
  SlurmLimitKind kind = SlurmLimitKind::max_tres_per_job;
  std::string tres;  // what is limited, as a key of Tres
  std::int64_t amount = 0;
  // How much of a group limit all jobs use. For GrpTRESMins it includes the time that running jobs have left.
  std::int64_t used = 0;
  std::string owner;  // for messages: "QOS long", "the account physics"
  bool of_qos = false;

  bool operator==(const SlurmLimit&) const = default;
};

struct SlurmAssociation {
  std::string account;
  std::string user;  // empty for the association of the account itself
  std::string partition;
  std::string parent;  // of an account
  bool is_default = false;
  std::string default_qos;
  std::vector<std::string> qos;  // that it may use
  std::vector<SlurmLimit> limits;

  bool operator==(const SlurmAssociation&) const = default;
};

struct SlurmQos {
  std::vector<std::string> flags;
  std::vector<SlurmLimit> limits;

  bool operator==(const SlurmQos&) const = default;
};

class SlurmAccounting {
 public:
  // The columns to ask sacctmgr for. They hold what the controller does not show.
  static constexpr std::string_view association_format = "format=User,Account,Partition,DefaultQOS,QOS";
  static constexpr std::string_view qos_format =
      "format=Name,Flags,MaxTRESPU,MaxTRESPA,MaxJobsPU,MaxSubmitJobsPU,MaxJobsPA,MaxSubmitJobsPA";

  // From `scontrol show assoc_mgr`, and from sacctmgr in those two formats.
  SlurmAccounting(std::string_view assoc_mgr, std::string_view associations, std::string_view qos);

  // The association that a job would use, or null. An empty account stands for the user's default.
  [[nodiscard]] const SlurmAssociation* association(const std::string& user, const std::string& account,
                                                    const std::string& partition) const;
  [[nodiscard]] std::vector<const SlurmAssociation*> associations_of(const std::string& user) const;
  // The associations of the account and of the accounts above it.
  [[nodiscard]] std::vector<const SlurmAssociation*> lineage_of(const std::string& account) const;
  [[nodiscard]] bool knows_qos(const std::string& name) const { return qos_.contains(name); }
  [[nodiscard]] bool qos_has_flag(const std::string& name, std::string_view flag) const;
  [[nodiscard]] bool any_qos_has_flag(std::string_view flag) const;

  // The limits that Slurm would apply to a job. The partition's QOS overrides the job's, and both
  // override the association.
  [[nodiscard]] std::vector<SlurmLimit> limits_on(const SlurmAssociation& association, const std::string& qos,
                                                  const std::string& partition_qos) const;

  bool operator==(const SlurmAccounting&) const = default;

 private:
  std::vector<SlurmAssociation> users_;
  std::map<std::string, SlurmAssociation> accounts_;
  std::map<std::string, SlurmQos> qos_;
};

}  // namespace tutti::agent

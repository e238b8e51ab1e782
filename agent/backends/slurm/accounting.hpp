// Slurm's associations and QOS, and the limits that they put on a job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tutti::agent {

// Amounts by Slurm's names: "cpu", "node", "mem" in megabytes, "gres/gpu". Time in minutes has the name "",
// and a number of jobs "job".
using Tres = std::map<std::string, std::int64_t>;

// As in "cpu=8,mem=2G".
Tres read_tres(std::string_view list);

struct SlurmLimit {
  std::string kind;  // as scontrol names it: "MaxTRESPJ", "GrpTRESMins", "MaxWallPJ"
  std::string tres;
  std::int64_t amount = 0;
  std::int64_t used =
      0;  // by all jobs, of a Grp limit; of GrpTRESMins, with the time that running jobs have left
  std::string owner;  // "QOS long", "the account physics"
  bool of_qos = false;

  bool operator==(const SlurmLimit&) const = default;
};

struct SlurmAssociation {
  std::string account;
  std::string user;  // empty for the account's own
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
  // sacctmgr has what the controller does not show.
  static constexpr std::string_view association_format = "format=User,Account,Partition,DefaultQOS,QOS";
  static constexpr std::string_view qos_format =
      "format=Name,Flags,MaxTRESPU,MaxTRESPA,MaxJobsPU,MaxSubmitJobsPU,MaxJobsPA,MaxSubmitJobsPA";

  // From `scontrol show assoc_mgr`, and from sacctmgr in those two formats.
  SlurmAccounting(std::string_view assoc_mgr, std::string_view associations, std::string_view qos);

  // An empty account is the user's default. Null if there is none.
  [[nodiscard]] const SlurmAssociation* association(const std::string& user, const std::string& account,
                                                    const std::string& partition) const;
  [[nodiscard]] std::vector<const SlurmAssociation*> associations_of(const std::string& user) const;
  // The account and those above it.
  [[nodiscard]] std::vector<const SlurmAssociation*> lineage_of(const std::string& account) const;
  [[nodiscard]] bool knows_qos(const std::string& name) const { return qos_.contains(name); }
  [[nodiscard]] bool qos_has_flag(const std::string& name, std::string_view flag) const;
  [[nodiscard]] bool any_qos_has_flag(std::string_view flag) const;

  // Those that Slurm would apply: the partition's QOS overrides the job's, and both override the association.
  [[nodiscard]] std::vector<SlurmLimit> limits_on(const SlurmAssociation& association, const std::string& qos,
                                                  const std::string& partition_qos) const;

  bool operator==(const SlurmAccounting&) const = default;

 private:
  std::vector<SlurmAssociation> users_;
  std::map<std::string, SlurmAssociation> accounts_;
  std::map<std::string, SlurmQos> qos_;
};

}  // namespace tutti::agent

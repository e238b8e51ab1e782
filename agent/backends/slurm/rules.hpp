// Foresees whether Slurm would accept and start a job, from its partitions, associations and QOS.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/slurm/accounting.hpp"
#include "agent/backends/slurm/listings.hpp"

namespace tutti::agent {

// A job as Slurm's limits see it.
struct SlurmJobShape {
  std::string user;
  std::string partition;
  std::optional<Billing> billing;  // unknown for a job of an older broker
  Tres tres;
};

struct SlurmExtension {
  Seconds more{0};
  Seconds limit{0};  // the job's time limit, with `more` added
  Seconds left{0};   // how much of that limit is still to come
};

struct SlurmPolicy {
  SlurmConfig config;
  std::vector<SlurmPartition> partitions;
  std::optional<SlurmAccounting> accounting;  // if it is enforced, and could be read
  // Each mapped account's Unix groups, among those that some partition or reservation names.
  std::map<std::string, std::set<std::string>> groups;
  bool foresee_limits = true;
  std::map<std::string, SlurmAccess> reservations;  // the site's own, if the agent books in granted ones

  bool operator==(const SlurmPolicy&) const = default;
};

class SlurmRules final : public SiteRules {
 public:
  explicit SlurmRules(SlurmPolicy policy) : policy_(std::move(policy)) {}

  [[nodiscard]] const SlurmPolicy& policy() const { return policy_; }
  [[nodiscard]] const SlurmPartition* partition(const std::string& name) const;

  [[nodiscard]] RuleVerdict check_part(const std::string& account, const Demand& demand,
                                       Size size) const override;

  [[nodiscard]] std::optional<std::string> check_parts_together(const std::string& account,
                                                                std::span<const Demand> demands,
                                                                std::span<const Size> sizes) const override;
  [[nodiscard]] std::optional<std::string> account_in_reservation(
      const std::string& account, const Demand& demand, const std::string& reservation) const override;
  [[nodiscard]] AllocationRules allocation_rules(const std::string& name) const override;
  [[nodiscard]] std::optional<std::int64_t> cores_on_exclusive_node(const std::string& name) const override;

  // Why Slurm's limits would not allow this extension of a running job. Nothing if they would.
  [[nodiscard]] std::optional<std::string> refusal_to_extend(const SlurmJobShape& job,
                                                             const SlurmExtension& extension) const;
  // Whether some limit on memory applies. If so, a job that asks for all of its
  // nodes' memory may never start.
  [[nodiscard]] bool limits_memory(const SlurmJobShape& job) const;

 private:
  // The association and the QOS that a job would be charged to.
  struct ChargedTo {
    const SlurmAssociation* association = nullptr;
    std::string qos;
  };

  [[nodiscard]] SlurmJobShape shape_of(const std::string& account, const Demand& demand, Size size) const;
  [[nodiscard]] RuleVerdict check_job(const SlurmJobShape& job) const;
  [[nodiscard]] ChargedTo charged_to(const SlurmJobShape& job) const;
  [[nodiscard]] std::vector<SlurmLimit> limits_on(const SlurmJobShape& job) const;
  void check_access(const SlurmJobShape& job, const SlurmPartition& partition, RuleVerdict& verdict) const;
  void check_association(const SlurmJobShape& job, const SlurmPartition& partition,
                         RuleVerdict& verdict) const;
  void check_partition_limits(const SlurmJobShape& job, const SlurmPartition& partition,
                              RuleVerdict& verdict) const;

  SlurmPolicy policy_;
};

}  // namespace tutti::agent

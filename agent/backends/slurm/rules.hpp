// What Slurm would say to a job, from its partitions, associations and QOS.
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
  Seconds limit{0};  // with that
  Seconds left{0};   // of the new limit
};

struct SlurmPolicy {
  SlurmConfig config;
  std::vector<SlurmPartition> partitions;
  std::optional<SlurmAccounting> accounting;            // if it is enforced, and could be read
  std::map<std::string, std::set<std::string>> groups;  // of each mapped account, those that partitions name
  bool foresee_limits = true;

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
  [[nodiscard]] std::optional<std::int64_t> cores_on_exclusive_node(const std::string& name) const override;

  // Why a running job may not be extended so, if it may not.
  [[nodiscard]] std::optional<std::string> refusal_to_extend(const SlurmJobShape& job,
                                                             const SlurmExtension& extension) const;
  // If so, a job that asks for all of its nodes' memory may never start.
  [[nodiscard]] bool limits_memory(const SlurmJobShape& job) const;

 private:
  // Who the job would be charged to.
  struct Payer {
    const SlurmAssociation* association = nullptr;
    std::string qos;
  };

  [[nodiscard]] SlurmJobShape shape_of(const std::string& account, const Demand& demand, Size size) const;
  [[nodiscard]] RuleVerdict judge(const SlurmJobShape& job) const;
  [[nodiscard]] Payer payer_of(const SlurmJobShape& job) const;
  [[nodiscard]] std::vector<SlurmLimit> limits_on(const SlurmJobShape& job) const;
  void check_access(const SlurmJobShape& job, const SlurmPartition& partition, RuleVerdict& ruling) const;
  void check_payer(const SlurmJobShape& job, const SlurmPartition& partition, RuleVerdict& ruling) const;
  void check_partition_limits(const SlurmJobShape& job, const SlurmPartition& partition,
                              RuleVerdict& ruling) const;

  SlurmPolicy policy_;
};

}  // namespace tutti::agent

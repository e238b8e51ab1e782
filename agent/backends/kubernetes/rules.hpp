// What the quotas of the users' namespaces would never admit.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/ledger/site_rules.hpp"

namespace tutti::agent {

struct KubernetesPolicy {
  // The hard limits of the quotas that count the agent's pods, by namespace and then by the quota's name.
  std::map<std::string, std::map<std::string, Amounts>> quotas;
  std::int64_t memory_per_core = 0;  // in MB

  bool operator==(const KubernetesPolicy&) const = default;
};

class KubernetesRules final : public SiteRules {
 public:
  explicit KubernetesRules(KubernetesPolicy policy) : policy_(std::move(policy)) {}

  [[nodiscard]] const KubernetesPolicy& policy() const { return policy_; }

  [[nodiscard]] RuleVerdict check_part(const std::string& account, const Demand& demand,
                                       Size size) const override;
  [[nodiscard]] std::optional<std::string> check_parts_together(const std::string& account,
                                                                std::span<const Demand> demands,
                                                                std::span<const Size> sizes) const override;
  [[nodiscard]] AllocationRules allocation_rules(const std::string& partition) const override;

 private:
  void add_use(Amounts& use, const Demand& demand, Size size) const;
  [[nodiscard]] std::optional<std::string> find_excess(const std::string& account, const Amounts& use) const;

  KubernetesPolicy policy_;
};

}  // namespace tutti::agent

// What a PBS server and its queues would refuse, or never start.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/pbs/listings.hpp"
#include "agent/ledger/site_rules.hpp"

namespace tutti::agent {

// The settings of the server or of a queue, without its counts of jobs, which change all the time.
struct PbsLimits : PbsObject {
  PbsLimits() = default;
  explicit PbsLimits(PbsObject object);
  bool operator==(const PbsLimits& other) const {
    return name == other.name && attributes == other.attributes;
  }
};

struct PbsPolicy {
  PbsLimits server;
  std::map<std::string, PbsLimits> queues;                 // not those of reservations
  std::map<std::string, PbsLimits> granted;                // who may use each, by its queue's name
  std::map<std::string, std::vector<std::string>> groups;  // of each mapped account, its own first
  bool foresee_limits = true;

  bool operator==(const PbsPolicy&) const = default;
};

class PbsRules final : public SiteRules {
 public:
  explicit PbsRules(PbsPolicy policy) : policy_(std::move(policy)) {}

  [[nodiscard]] const PbsPolicy& policy() const { return policy_; }

  [[nodiscard]] RuleVerdict check_part(const std::string& account, const Demand& demand,
                                       Size size) const override;
  [[nodiscard]] std::optional<std::string> check_parts_together(const std::string& account,
                                                                std::span<const Demand> demands,
                                                                std::span<const Size> sizes) const override;
  [[nodiscard]] std::optional<std::string> account_in_reservation(
      const std::string& account, const Demand& demand, const std::string& reservation) const override;

  // The execution queues to which that queue leads, which is just itself unless it routes.
  [[nodiscard]] std::vector<const PbsLimits*> destinations_of(const std::string& queue) const;

  // The most memory that one job of that account may have, in MB.
  [[nodiscard]] std::int64_t most_memory(const std::string& account, const Demand& demand) const;

  // Why the site would not let this job's walltime be raised to `walltime`, if so.
  [[nodiscard]] std::optional<std::string> refusal_to_extend(const PbsObject& job, Seconds walltime) const;

 private:
  struct Job;

  void check_queue(const PbsLimits& queue, const Job& job, int hops, RuleVerdict& verdict) const;
  void check_limits(const PbsLimits& limits, const Job& job, RuleVerdict& verdict) const;
  [[nodiscard]] Job job_of(const std::string& account, const Demand& demand, Size size) const;
  [[nodiscard]] std::vector<std::string> groups_of(const std::string& account) const;
  [[nodiscard]] std::string describe(const PbsLimits& limits) const;

  PbsPolicy policy_;
};

}  // namespace tutti::agent

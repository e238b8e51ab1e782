// The calendars that the broker keeps itself, unlike those of the clusters: the limits of banks and their
// users, and the bandwidth of links.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/placement/limit_calendar.hpp"
#include "broker/placement/network.hpp"
#include "broker/placement/policy.hpp"

namespace tutti::broker {

struct AssociationLimit {
  LimitCalendar* calendar = nullptr;
  std::int64_t Size::* unit = nullptr;  // what the limit counts; null if it counts running jobs
};

// The limits that apply to an association, which as in Slurm is one user in one bank: the bank's own limits,
// and the user's within the bank.
struct AssociationLimits {
  std::vector<AssociationLimit> entries;

  // These append to `uses` what a job counts for against limits on running jobs, and what one part counts for
  // against limits on nodes, cores and GPUs.
  void add_job_use(Interval interval, std::vector<LimitUse>& uses) const;
  void add_part_use(const Size& size, Interval interval, std::vector<LimitUse>& uses) const;

  [[nodiscard]] bool limits_nodes() const;

  // The first time after `from` at which the use of any of these limits decreases, or never.
  [[nodiscard]] Time next_decrease(Time from) const;
};

// A new Quotas, with empty calendars, is made whenever the policy changes.
class Quotas {
 public:
  explicit Quotas(const Policy& policy);

  [[nodiscard]] const AssociationLimits& limits_of(const std::string& bank, const std::string& user) const;
  [[nodiscard]] const Network& network() const { return network_; }

 private:
  void add_limits(AssociationLimits& association, const Limits& limits, ReasonCode code,
                  const std::string& whose);

  Network network_;
  std::vector<std::unique_ptr<LimitCalendar>> calendars_;
  // By bank and then user. The user "" has only the bank's limits, and stands for users who have left it.
  std::map<std::string, std::map<std::string, AssociationLimits>> associations_;
  AssociationLimits unlimited_;
};

}  // namespace tutti::broker

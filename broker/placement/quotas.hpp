// Every calendar that the broker keeps itself: the limits of banks and their users, and links.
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
  std::int64_t Size::* unit = nullptr;  // null for running jobs
};

// The gauges that one user's jobs in one bank are charged to.
struct AssociationLimits {
  std::vector<AssociationLimit> entries;

  void add_job_use(Interval interval, std::vector<LimitUse>& uses) const;
  void add_part_use(const Size& size, Interval interval, std::vector<LimitUse>& uses) const;
  [[nodiscard]] Time next_decrease(Time from) const;
};

// Made anew for each policy.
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
  std::map<std::string, std::map<std::string, AssociationLimits>>
      associations_;  // by bank and user; "" for one who has left
  AssociationLimits unlimited_;
};

}  // namespace tutti::broker

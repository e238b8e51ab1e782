// What jobs' plans take from the limits of banks and users, and from the bandwidth of links.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "broker/placement/quotas.hpp"
#include "broker/scheduler/job_table.hpp"

namespace tutti::broker {

class QuotaTracker {
 public:
  explicit QuotaTracker(const Policy& policy) { reset(policy); }

  // Starts again with empty calendars for this policy. A search that is under way keeps the old ones alive.
  void reset(const Policy& policy) { quotas_ = std::make_shared<const Quotas>(policy); }

  [[nodiscard]] const std::shared_ptr<const Quotas>& quotas() const { return quotas_; }
  [[nodiscard]] const AssociationLimits& limits_of(const Job& job) const {
    return quotas_->limits_of(job.spec->bank, job.user);
  }

  // Calls `visit` with the address of each thing besides clusters through which planning this job bears on
  // others: its bank's limits, and the network.
  template <class Visit>
  void each_shared_quota(const Job& job, Visit visit) const {
    if (const auto& limits = limits_of(job).entries; !limits.empty()) visit(limits.front().calendar);
    if (!job.spec->links.empty()) visit(&quotas_->network());
  }

  // What the plan, which may be a draft, would be charged with. That includes an extension that is under way.
  [[nodiscard]] std::vector<LimitUse> uses_of(const Job& job, const Plan& plan) const {
    return uses_of(job, plan, job.extending_to().value_or(plan.end()));
  }
  // The same, if the plan were extended to `end`.
  [[nodiscard]] std::vector<LimitUse> uses_of(const Job& job, const Plan& plan, Time end) const;

 private:
  std::shared_ptr<const Quotas> quotas_;
};

// Takes these bookings off the calendars of limits and links for as long as it lives, so that a job can be
// tried as if they were gone.
class ScopedRefund {
 public:
  ScopedRefund(const JobTable& jobs, std::span<const BookingKey> bookings);
  ScopedRefund(const ScopedRefund&) = delete;
  ScopedRefund& operator=(const ScopedRefund&) = delete;
  ~ScopedRefund();

 private:
  std::vector<const JobEntry*> refunded_;
};

}  // namespace tutti::broker

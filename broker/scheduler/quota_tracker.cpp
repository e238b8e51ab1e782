#include "broker/scheduler/quota_tracker.hpp"

#include <algorithm>

namespace tutti::broker {

std::vector<LimitUse> QuotaTracker::uses_of(const Job& job, const Plan& plan, Time end) const {
  std::vector<LimitUse> uses;
  const AssociationLimits& limits = limits_of(job);
  // Placeholders have no start to be charged at. They are charged when the rest of the job is booked.
  if (plan.kind == Plan::Kind::estimated || (limits.entries.empty() && plan.routes.empty())) return uses;

  const Time from = plan.kept_from.value_or(plan.start);
  const Time until = std::max(plan.end(), end);
  const auto charged_interval = [&](const PlannedPart& part) {
    Interval interval = plan.interval_of(part);
    if (part.offset == Seconds{0}) interval.start = from;
    if (!job.spec->parts[part.part].duration) interval.end = until;
    return interval;
  };

  limits.add_job_use({from, until}, uses);
  for (const PlannedPart& part : plan.parts) {
    if (!part.ended()) limits.add_part_use(plan.size_under_limits(part), charged_interval(part), uses);
  }
  for (const Route& route : plan.routes) {
    const Interval during =
        link_interval(charged_interval(plan.parts.at(route.from)), charged_interval(plan.parts.at(route.to)));
    for (const std::string& hop : route.hops) {
      if (LimitCalendar* calendar = quotas_->network().hop(hop))
        uses.push_back({calendar, route.bits_per_second, during});
    }
  }
  return uses;
}

ScopedRefund::ScopedRefund(const JobTable& jobs, std::span<const BookingKey> bookings) {
  for (const BookingKey booking : bookings) {
    const JobEntry* job = jobs.find(booking);
    if (job == nullptr || job->limit_uses.empty()) continue;
    refund(job->limit_uses);
    refunded_.push_back(job);
  }
}

ScopedRefund::~ScopedRefund() {
  for (const JobEntry* job : refunded_) charge(job->limit_uses);
}

}  // namespace tutti::broker

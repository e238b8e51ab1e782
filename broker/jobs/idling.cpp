#include "broker/jobs/idling.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

Millis present_wait(const Plan& plan, const PlannedPart& part, Instant now) {
  if (!part.idle_since) return Millis{0};
  return std::clamp<Millis>(now - *part.idle_since, Millis{0},
                            plan.booking_on(part.cluster)->placeholders.idle_limit + peer::idle_limit_slack);
}

Millis budget_left(const Job& job, Instant now) {
  return job.spec->idle_budget->of(*job.spec->duration) - time_idled(job, now);
}

}  // namespace

Seconds shortest_wait(const Plan& plan, const Federation& federation) {
  Seconds lead{0};
  for (const ClusterBooking& booking : plan.bookings) {
    const peer::Inventory& inventory = federation.at(booking.cluster).inventory;
    if (!booking.placeholder) lead = std::max(lead, inventory.lead + inventory.boot);
  }
  return lead + placeholder_lead;
}

std::optional<Instant> idle_since(const Plan& plan, const ClusterBooking& booking) {
  std::optional<Instant> first;
  for (const PlannedPart& part : plan.parts) {
    if (part.cluster == booking.cluster && part.idle_since)
      first = std::min(first.value_or(never), *part.idle_since);
  }
  return first;
}

bool has_gathered(const Job& job) {
  return std::ranges::all_of(job.plan()->parts, [&](const PlannedPart& part) {
    const ClusterBooking& booking = *job.plan()->booking_on(part.cluster);
    return !booking.placeholder || (booking.secured && part.status.phase == peer::PartPhase::ready);
  });
}

Millis time_idled(const Job& job, const PlannedPart& part, Instant now) {
  const auto earlier = job.idled.find(part.name);
  return (earlier == job.idled.end() ? Millis{0} : earlier->second) + present_wait(*job.plan(), part, now);
}

Millis time_idled(const Job& job, Instant now) {
  Millis sum{0};
  for (const auto& [part, time] : job.idled) sum += time;
  if (!job.plan()) return sum;
  for (const PlannedPart& part : job.plan()->parts) sum += present_wait(*job.plan(), part, now);
  return sum;
}

std::optional<Seconds> idle_allowance(const Job& job, const Plan& plan, const Federation& federation,
                                      Instant now) {
  if (!job.spec->idle_budget) return std::nullopt;
  return std::max(std::chrono::ceil<Seconds>(budget_left(job, now)), shortest_wait(plan, federation));
}

Instant idle_deadline(const Job& job, const ClusterBooking& booking, const Federation& federation,
                      Instant now) {
  const Plan& plan = *job.plan();
  const auto since = idle_since(plan, booking);
  if (!since) return never;
  const Instant by_site = *since + booking.placeholders.idle_limit;
  if (!job.spec->idle_budget) return by_site;
  const auto idling =
      std::ranges::count_if(plan.parts, [](const PlannedPart& part) { return part.idle_since.has_value(); });
  const Instant spent = now + budget_left(job, now) / idling;
  return std::min(by_site, std::max(spent, *since + shortest_wait(plan, federation)));
}

}  // namespace tutti::broker

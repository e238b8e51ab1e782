#include "broker/jobs/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace tutti::broker {

// An agent that has restarted may know less than it reported before.
bool PlannedPart::update_status(peer::PartStatus reported) {
  if (!reported.began) reported.began = status.began;
  if (!reported.allocated) reported.allocated = status.allocated;
  status = std::move(reported);
  return status.awaits_cleanup && !std::exchange(waited_for_cleanup, true);
}

ClusterBooking* Plan::booking_on(const std::string& cluster) {
  return const_cast<ClusterBooking*>(std::as_const(*this).booking_on(cluster));
}

const ClusterBooking* Plan::booking_on(const std::string& cluster) const {
  const auto found = std::ranges::find(bookings, cluster, &ClusterBooking::cluster);
  return found == bookings.end() ? nullptr : &*found;
}

bool Plan::is_secured() const { return std::ranges::all_of(bookings, &ClusterBooking::secured); }

bool Plan::has_placeholders() const { return std::ranges::any_of(bookings, &ClusterBooking::placeholder); }

Size Plan::charge() const {
  Size sum;
  for (const PlannedPart& part : parts) sum += part.charge;
  return sum;
}

Size Plan::charge_in_use() const {
  Size sum;
  for (const PlannedPart& part : parts) {
    if (!part.ended()) sum += part.charge;
  }
  return sum;
}

Size Plan::size_under_limits(const PlannedPart& part) const {
  Size size = part.charge;
  if (!fewest_nodes) size.nodes = std::max(size.nodes, part.status.size.nodes);
  return size;
}

std::int64_t Plan::node_seconds() const {
  std::int64_t sum = 0;
  for (const PlannedPart& part : parts) sum += part.charge.nodes * part.length.count();
  return sum;
}

std::string Plan::cluster_names() const {
  std::vector<std::string_view> names;
  names.reserve(bookings.size());
  for (const ClusterBooking& booking : bookings) names.push_back(booking.cluster);
  return fmt::to_string(fmt::join(names, ", "));
}

Plan draft_plan(const JobShape& shape, const Placement& placement, Seconds duration) {
  Plan plan{.start = placement.window.start,
            .duration = duration,
            .routes = placement.routes,
            .properties = shape.properties,
            .fewest_nodes = shape.fewest_nodes};
  for (const auto& [index, cluster, nodes, charge] : placement.parts) {
    const PartSpec& part = shape.spec->parts[index];
    const auto earlier_shares = std::ranges::count(plan.parts, index, &PlannedPart::part);
    plan.parts.push_back({index, part.split ? fmt::format("{}.{}", part.name, earlier_shares) : part.name,
                          cluster, nodes, part.offset, length_of(part, duration), charge.most});
    if (plan.booking_on(cluster) == nullptr) plan.bookings.push_back({cluster});
  }
  return plan;
}

}  // namespace tutti::broker

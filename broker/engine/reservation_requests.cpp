#include "broker/engine/reservation_requests.hpp"

#include <algorithm>
#include <utility>

#include "broker/jobs/plan.hpp"
#include "core/model/usage_timeline.hpp"

namespace tutti::broker {
namespace {

// An agent that holds with placeholders does not say what it would need.
Seconds margin_on(const Cluster& cluster) {
  return cluster.inventory.granted ? cluster.inventory.reservation_margin : std::chrono::minutes{3};
}

}  // namespace

void assume_granted(const Federation& federation, const std::set<std::string>& clusters,
                    SearchRequest& request) {
  for (CandidateCluster& cluster : request.clusters) {
    cluster.as_if_granted = clusters.contains(cluster.name);
    if (cluster.as_if_granted)
      cluster.soonest += margin_on(federation.at(cluster.name)) + std::chrono::minutes{1};
  }
}

std::vector<client::ReservationToRequest> reservations_to_request(const Federation& federation,
                                                                  const SearchRequest& request,
                                                                  const Placement& placement) {
  using std::chrono::minutes;
  const Plan plan = draft_plan(request.shape, placement, *request.shape.spec->duration);
  std::vector<client::ReservationToRequest> wanted;
  for (const CandidateCluster& cluster : request.clusters) {
    if ((!cluster.as_if_granted && !cluster.estimated) || plan.booking_on(cluster.name) == nullptr) continue;
    const Seconds margin = margin_on(federation.at(cluster.name));
    client::ReservationToRequest reservation{
        .cluster = cluster.name, .start = never, .needed = cluster.as_if_granted};
    UsageTimeline nodes;
    for (const PlannedPart& part : plan.parts) {
      if (part.cluster != cluster.name) continue;
      const Interval interval = plan.interval_of(part);
      reservation.parts.push_back(part.name);
      reservation.start =
          std::min<Time>(reservation.start, std::chrono::floor<minutes>(interval.start - margin));
      reservation.end = std::max<Time>(reservation.end, std::chrono::ceil<minutes>(interval.end + margin));
      nodes.add(interval, part.charge.nodes);
    }
    // No time was left for the margin on a cluster that was searched as it is.
    if (const Time soonest = std::chrono::ceil<minutes>(cluster.soonest);
        !reservation.needed && reservation.start < soonest)
      reservation.end += soonest - std::exchange(reservation.start, soonest);
    for (const PlannedPart& part : plan.parts)
      reservation.nodes = std::max(reservation.nodes, nodes.level_at(plan.interval_of(part).start));
    wanted.push_back(std::move(reservation));
  }
  return wanted;
}

}  // namespace tutti::broker

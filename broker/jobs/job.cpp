#include "broker/jobs/job.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tutti::broker {

// After its own restart an agent may know less than it had told.
void Piece::take_status(peer::PartStatus told) {
  if (!told.began) told.began = status.began;
  if (!told.allocated) told.allocated = status.allocated;
  status = std::move(told);
}

const Leg* Plan::leg_on(const std::string& cluster) const {
  const auto found = std::ranges::find(legs, cluster, &Leg::cluster);
  return found == legs.end() ? nullptr : &*found;
}

bool Plan::is_secured() const { return std::ranges::all_of(legs, &Leg::secured); }

Size Plan::charge() const {
  Size sum;
  for (const Piece& piece : pieces) sum += piece.charge;
  return sum;
}

std::string Plan::cluster_names() const {
  std::vector<std::string_view> names;
  names.reserve(legs.size());
  for (const Leg& leg : legs) names.push_back(leg.cluster);
  return fmt::to_string(fmt::join(names, ", "));
}

Plan draft_plan(const JobShape& shape, const Placement& layout, Seconds duration) {
  Plan plan{.start = layout.window.start,
            .duration = duration,
            .routes = layout.routes,
            .properties = shape.properties};
  for (const auto& [index, cluster, nodes, charge] : layout.parts) {
    const PartSpec& part = shape.spec->parts[index];
    const auto earlier_shares = std::ranges::count(plan.pieces, index, &Piece::part);
    plan.pieces.push_back({index, part.split ? fmt::format("{}.{}", part.name, earlier_shares) : part.name,
                           cluster, nodes, part.offset, length_of(part, duration), charge.most});
    if (plan.leg_on(cluster) == nullptr) plan.legs.push_back({cluster});
  }
  return plan;
}

peer::BookingRequest terms_of(const Job& job, const Plan& plan, const Leg& leg) {
  const JobShape shape{job.spec, plan.properties, job.frugal};
  peer::BookingRequest terms{
      {job.id, plan.attempt}, job.user, plan.start, plan.kept_from, {}, {}, leg.replaces};
  for (const Piece& piece : plan.pieces) {
    if (piece.cluster != leg.cluster) continue;
    terms.parts.push_back(piece.name);
    terms.demands.push_back(shape.demand(piece.part, leg.cluster, piece.nodes, plan.duration));
  }
  return terms;
}

}  // namespace tutti::broker

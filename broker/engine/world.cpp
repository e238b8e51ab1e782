#include "broker/engine/world.hpp"

#include <algorithm>

namespace tutti::broker {

std::vector<LimitUse> World::claims_of(const Job& job, const Plan& plan) const {
  std::vector<LimitUse> claims;
  const AssociationLimits& budget = budget_of(job);
  if (plan.gathering || (budget.entries.empty() && plan.routes.empty())) return claims;

  const Time from = plan.kept_from.value_or(plan.start);
  const Time until = std::max(plan.end(), job.extending_to.value_or(Time{}));
  const auto stretch = [&](const Piece& piece) {
    Interval interval = plan.stretch(piece);
    if (piece.offset == Seconds{0}) interval.start = from;
    if (!job.spec->parts[piece.part].duration) interval.end = until;
    return interval;
  };
  budget.add_job_use({from, until}, claims);
  for (const Piece& piece : plan.pieces) {
    if (!piece.ended()) budget.add_part_use(piece.charge, stretch(piece), claims);
  }
  for (const Route& route : plan.routes) {
    const Interval during =
        link_interval(stretch(plan.pieces.at(route.from)), stretch(plan.pieces.at(route.to)));
    for (const std::string& hop : route.hops) {
      if (LimitCalendar* calendar = quotas->network().hop(hop))
        claims.push_back({calendar, route.bits_per_second, during});
    }
  }
  return claims;
}

std::vector<UsageSpan> World::running_spells() const {
  std::vector<UsageSpan> spells;
  for (const auto& [id, job] : jobs.active()) {
    if (!job->is_live()) continue;
    for (const Piece& piece : job->plan->pieces) {
      if (piece.status.began && !piece.ended()) spells.push_back(lifecycle.spell_of(*job, piece));
    }
  }
  return spells;
}

void World::accept(Tracked& job) {
  if (!std::exchange(job.provisional, false)) return;
  journal.record(job, JobState::pending, "submitted by " + job.user);
  replies.send(*std::exchange(job.submitter, std::nullopt), client::Accepted{job.id});
}

// The job is erased once the scheduler has let go of it.
void World::turn_away(Tracked& job, std::string why) {
  job.state = JobState::failed;
  journal.touch(job);
  journal.measure(Measurement::Kind::refusal);
  replies.refuse(*std::exchange(job.submitter, std::nullopt), std::move(why));
}

Reason reason_from(std::vector<Blocker> blockers) {
  constexpr std::size_t most_named = 3;
  if (blockers.empty()) return {ReasonCode::resources, "the search for a place on its clusters found none"};
  Reason reason{blockers.front().code};
  for (std::size_t index = 0; index < std::min(blockers.size(), most_named); ++index) {
    reason.text += (index == 0 ? "" : "; ") + blockers[index].detail;
  }
  reason.blockers = std::move(blockers);
  return reason;
}

}  // namespace tutti::broker

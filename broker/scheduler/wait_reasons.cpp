#include "broker/scheduler/wait_reasons.hpp"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <algorithm>
#include <functional>
#include <iterator>

#include "broker/placement/cause.hpp"
#include "broker/scheduler/dependencies.hpp"

namespace tutti::broker {
namespace {

// On a busy cluster something is freed all the time. An explanation that names jobs outlasts that for this
// long, provided that those jobs are still there, which gives the Explainer time to renew it.
constexpr Seconds renewal_allowance{10};

Reason reason_while_gathering(const Plan& plan) {
  std::vector<std::string> queued;
  std::vector<std::string> withheld;
  for (const ClusterBooking& booking : plan.bookings) {
    const auto is_queued = [&](const PlannedPart& part) {
      return part.cluster == booking.cluster && !part.idle_since;
    };
    if (booking.placeholder && std::ranges::any_of(plan.parts, is_queued))
      (booking.placeholders.withheld ? withheld : queued).push_back("cluster " + booking.cluster);
  }
  std::vector<std::string> clauses;
  if (!queued.empty())
    clauses.push_back(fmt::format("its placeholders wait in the queue of {}", fmt::join(queued, " and ")));
  if (!withheld.empty())
    clauses.push_back(fmt::format("its placeholders for {} are withheld until they would meet",
                                  fmt::join(withheld, " and ")));
  if (clauses.empty()) clauses.emplace_back("its placeholders idle until its other parts can start");
  return {ReasonCode::placeholders, fmt::to_string(fmt::join(clauses, "; "))};
}

}  // namespace

Reason WaitReasons::of(const JobEntry& job, std::size_t most_dependencies) const {
  if (const PartTransfer* saving = transfer_under_way(job, peer::TransferStep::stage_out);
      saving != nullptr && job.reason.code.empty())
    return {ReasonCode::staging, saving->text()};
  if (!job.is_pending()) return job.reason;
  if (job.unmet_dependencies == 0) return job.is_booked() ? of_booked(job) : of_queued(job);
  Reason awaited = awaited_jobs(job, most_dependencies);
  if (job.is_booked() || !job.spec->start) return awaited;

  // A fixed start is booked in spite of its dependencies, so what keeps it from that comes first.
  Reason reason = of_queued(job);
  reason.text += "; " + awaited.text;
  std::ranges::move(awaited.blockers, std::back_inserter(reason.blockers));
  return reason;
}

Reason WaitReasons::awaited_jobs(const Job& job, std::size_t most) const {
  std::vector<Blocker> blockers;
  if (const auto& failed = job.awaits_rerun_of) {
    blockers.push_back({.code = ReasonCode::dependency,
                        .detail = fmt::format(
                            "{} did not complete; resubmit what failed, and point this job at the rerun with "
                            "`tutti update {} --dependency`",
                            awaited_text(*failed), job.id)});
  }
  for (const Dependency& written : job.spec->dependencies) {
    if (blockers.size() >= most) break;
    const Dependency dependency = as_awaited_by(job, written, jobs_);
    if (state_of(dependency, jobs_) != DependencyState::awaited) continue;
    blockers.push_back({.code = ReasonCode::dependency,
                        .detail = fmt::format("it waits for {} to end", awaited_text(dependency))});
  }
  if (blockers.empty()) return {ReasonCode::queued, "the jobs that it depends on have just ended"};
  return reason_from(std::move(blockers));
}

Reason WaitReasons::of_booked(const JobEntry& job) const {
  const Plan& plan = *job.plan();
  if (const PartTransfer* staging = transfer_under_way(job, peer::TransferStep::stage_in);
      staging != nullptr && !staging->was_staged)
    return {ReasonCode::staging, staging->text()};
  if (plan.must_move)
    return {plan.start_is_outdated ? ReasonCode::queued : ReasonCode::booking_lost,
            "it has to move: " + *plan.must_move};
  if (auto blockers = obstacles_to(plan); !blockers.empty()) return reason_from(std::move(blockers));
  if (plan.kind == Plan::Kind::preempting)
    return {ReasonCode::preempting, "it starts once the jobs that it preempts have stopped"};

  const Reason* found = explained(job);
  if (plan.kind == Plan::Kind::estimated) {
    Reason reason = reason_while_gathering(plan);
    if (found != nullptr) reason.blockers = found->blockers;
    return reason;
  }
  if (plan.start <= clock_.now())
    return {ReasonCode::start_time, "its start has come, and it waits for every part to be ready"};
  if (found != nullptr) return with_policy_clauses(*found, job);
  return {ReasonCode::start_time,
          fmt::format("it is booked on {} for {}", plan.cluster_names(), to_text(plan.start))};
}

// What would keep the plan from starting now, though it is booked.
std::vector<Blocker> WaitReasons::obstacles_to(const Plan& plan) const {
  std::vector<Blocker> blockers;
  for (const ClusterBooking& booking : plan.bookings) {
    const Cluster& cluster = federation_.at(booking.cluster);
    if (!cluster.up && !federation_.is_rejoining(cluster))
      blockers.push_back(cluster_down_blocker(cluster.name));
  }
  for (const PlannedPart& part : plan.parts) {
    if (!part.status.awaits_cleanup || plan.kind == Plan::Kind::preempting) continue;
    blockers.push_back({part.name, part.cluster, ReasonCode::resources,
                        fmt::format("on cluster {}, part {} waits for an earlier job's processes to go",
                                    part.cluster, part.name)});
  }
  return blockers;
}

Reason WaitReasons::of_queued(const JobEntry& job) const {
  if (auto ineligible = eligibility_.check(job)) {
    if (ineligible->code == ReasonCode::held) return {ReasonCode::held, std::move(ineligible->detail)};
    return reason_from({*std::move(ineligible)});
  }
  if (auto absent = absent_clusters(job)) return *std::move(absent);
  if (is_backing_off_for_its_reason(job)) return job.reason;
  if (const Reason* found = explained(job)) return with_policy_clauses(*found, job);
  if (job.explanation && job.explanation->permanent)
    return reason_from({job.explanation->reason.blockers.front()});

  if (policy_.queue_policy == QueuePolicy::fcfs && queue_.waits_its_turn(job))
    return {ReasonCode::queue_order, "jobs ahead of it in the queue go first, as the queue policy is fcfs"};
  // The prefilter asks whether a job could start now, which a job with a fixed start does not want to.
  if (const auto failure = job.spec->start ? std::nullopt : prefilter_.check(job))
    return with_policy_clauses(reason_from(*failure, job), job);
  return {ReasonCode::queued, "it waits for its turn to be planned"};
}

std::optional<Reason> WaitReasons::absent_clusters(const JobEntry& job) const {
  const auto is_rejoining = [&](const Cluster& cluster) { return federation_.is_rejoining(cluster); };
  std::vector<Blocker> blockers;
  for (std::size_t index = 0; index < job.needs.size(); ++index) {
    if (any_cluster(federation_, job.needs[index], std::mem_fn(&Cluster::up))) continue;
    if (any_cluster(federation_, job.needs[index], is_rejoining))
      return Reason{ReasonCode::queued, "the broker has been away, and its clusters are still rejoining"};
    Blocker down = no_cluster_blocker(job.spec->parts[index]);
    if (std::ranges::find(blockers, down.detail, &Blocker::detail) == blockers.end())
      blockers.push_back(std::move(down));
  }
  return blockers.empty() ? std::nullopt : std::optional{reason_from(std::move(blockers))};
}

// Between two tries, a job shows why the last one failed. The exceptions are states that have since ended.
bool WaitReasons::is_backing_off_for_its_reason(const JobEntry& job) const {
  const auto& code = job.reason.code;
  return clock_.now() < job.backoff_until && !code.empty() && code != ReasonCode::held &&
         code != ReasonCode::cluster_down;
}

// Whether the job has no explanation, or the time or a job that its explanation names has passed.
bool WaitReasons::is_disproved(const JobEntry& job) const {
  const Explanation* given = job.explanation.get();
  if (given == nullptr || given->plan != job.plan_number()) return true;
  const auto has_passed = [&](const Blocker& blocker) {
    return blocker.until && *blocker.until <= clock_.now();
  };
  const auto has_gone = [&](JobId id) {
    const JobEntry* other = jobs_.find(id);
    return other == nullptr || !other->is_booked() || other->phase() == Phase::stopping ||
           other->moved_at() > given->given_at;
  };
  return std::ranges::any_of(given->reason.blockers, has_passed) ||
         std::ranges::any_of(given->in_the_way, has_gone);
}

// Freed resources cannot help an inadmissible job, and what can help takes it off that list.
bool WaitReasons::is_explanation_fresh(const JobEntry& job) const {
  return !is_disproved(job) &&
         (job.list == QueueList::inadmissible || !queue_.freed_since(job, job.explanation->as_of));
}

const Reason* WaitReasons::explained(const JobEntry& job) const {
  if (is_disproved(job) || job.explanation->reason.code.empty()) return nullptr;
  const Explanation& given = *job.explanation;
  const auto lacks_room = [](const Blocker& blocker) { return blocker.code == ReasonCode::resources; };
  const bool awaits_renewal = clock_.now() < given.given_at + renewal_allowance &&
                              !given.in_the_way.empty() &&
                              std::ranges::all_of(given.reason.blockers, lacks_room);
  return awaits_renewal || is_explanation_fresh(job) ? &given.reason : nullptr;
}

// Adds why the job has no reservation, and why it does not preempt.
Reason WaitReasons::with_policy_clauses(Reason reason, const JobEntry& job) const {
  if (job.list == QueueList::none || reason.blockers.empty() || reason.code == ReasonCode::placeholders)
    return reason;
  const std::int64_t depth = reservation_depth(policy_);
  if (job.list == QueueList::backlog && !job.spec->start && depth > 0 &&
      queue_.count(QueueList::reserved, job.pool) >= depth) {
    reason.text += fmt::format("; jobs ahead of it hold the {} reservations of the queue policy {}", depth,
                               to_word(policy_.queue_policy));
  }
  if (reason.code == ReasonCode::not_before) return reason;
  if (const std::string why_not = preemptor_.why_not(job); !why_not.empty()) reason.text += "; " + why_not;
  return reason;
}

}  // namespace tutti::broker

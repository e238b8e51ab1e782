#include "broker/engine/reason_refresher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

void ReasonRefresher::refresh(const JobEntry& job, std::function<void()> done) {
  const Instant now = clock_.now();
  const bool waits_for_resources = job.is_pending() && job.list != QueueList::none &&
                                   job.list != QueueList::preempting &&
                                   job.reason.code != ReasonCode::placeholders;
  const bool booked_as_asked = job.plan() && job.plan()->start == job.spec->not_before;
  const auto clusters = clusters_to_ask(federation_, job.needs, now);
  if (!waits_for_resources || booked_as_asked || job.planning ||
      std::ranges::any_of(clusters, [&](const Cluster* cluster) { return cluster->is_lagging(now); })) {
    return done();
  }

  SearchRequest request = finder_.request_for(job, clusters);
  request.explain = true;
  WindowFinder::Options options{queue_.displaceable_by(job)};
  if (job.is_booked()) options.as_if_gone.push_back(job.booking_key());
  finder_.search(std::move(request), std::move(options),
                 [this, id = job.id, attempt = job.last_attempt, list = job.list,
                  done = std::move(done)](const WindowSearch& search) {
                   // If the scheduler has been at the job meanwhile, its reason is the newer one.
                   JobEntry* same = jobs_.find(id);
                   if (same != nullptr && same->is_pending() && same->last_attempt == attempt &&
                       same->list == list && search.result().unanswered.empty()) {
                     set_reason(*same, search.result().blockers);
                   }
                   done();
                 });
}

void ReasonRefresher::set_reason(JobEntry& job, std::vector<Blocker> blockers) const {
  const auto append = [&](const std::string& more) {
    if (!more.empty()) job.reason.text += "; " + more;
  };
  if (job.is_booked()) {
    job.reason = reason_for_booking(*job.plan(), std::move(blockers));
  } else if (!blockers.empty()) {
    job.reason = reason_from(std::move(blockers));
    if (job.list == QueueList::backlog && policy_.queue_policy != QueuePolicy::fcfs) {
      append(fmt::format("jobs ahead of it hold the {} reservations of the queue policy {}",
                         reservation_depth(policy_), to_word(policy_.queue_policy)));
    }
  } else {
    return;
  }
  if (!job.reason.blockers.empty()) append(preemptor_.why_not(job));
}

}  // namespace tutti::broker

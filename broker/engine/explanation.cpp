#include "broker/engine/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tutti::broker {
namespace {

void append(Reason& reason, const std::string& more) {
  if (!more.empty()) reason.text += "; " + more;
}

void reword(World& world, Scheduler& scheduler, Tracked& job, std::vector<Blocker> blockers) {
  const Policy& policy = world.policy();
  if (job.plan) {
    job.reason = reason_for_booking(*job.plan, std::move(blockers));
  } else if (!blockers.empty()) {
    job.reason = reason_from(std::move(blockers));
    if (job.place == Place::backlog && policy.queue_policy != QueuePolicy::fcfs) {
      append(job.reason, fmt::format("jobs ahead of it hold the {} reservations of the queue policy {}",
                                     scheduler.line().depth(), to_word(policy.queue_policy)));
    }
  } else {
    return;
  }
  if (!job.reason.blockers.empty()) append(job.reason, scheduler.evictions().why_not(job));
}

}  // namespace

void explain(World& world, Scheduler& scheduler, Tracked& job, std::function<void()> done) {
  WaitingLine& line = scheduler.line();
  const bool waits_for_room =
      job.place != Place::none && job.place != Place::kept && job.reason.code != ReasonCode::placeholders;
  const bool booked_as_asked = job.plan && job.plan->start == job.spec->not_before;
  const auto clusters = clusters_to_ask(world, job.needs);
  if (!job.is_waiting() || !waits_for_room || booked_as_asked || job.trial ||
      std::ranges::any_of(clusters,
                          [&](const Cluster* cluster) { return cluster->is_lagging(world.now()); })) {
    return done();
  }
  SearchRequest brief = brief_for(world, job, clusters);
  brief.explain = true;
  Errand errand{line.yielding_to(job), world.settings.timing.patience};
  if (job.plan) errand.replaces.push_back(job.booking());
  run_survey(world, std::move(brief), std::move(errand),
             [&world, &scheduler, id = job.id, attempt = job.last_attempt, place = job.place,
              done = std::move(done)](const WindowSearch& survey) {
               Tracked* same = world.jobs.find(id);
               if (same != nullptr && same->is_waiting() && same->last_attempt == attempt &&
                   same->place == place && survey.result().unanswered.empty()) {
                 reword(world, scheduler, *same, survey.result().blockers);
               }
               done();
             });
}

}  // namespace tutti::broker

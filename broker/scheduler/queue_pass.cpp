#include "broker/scheduler/queue_pass.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace tutti::broker {
namespace {

// The lists that freed resources may help, beside the backlog.
constexpr std::array lists_to_pass_over{QueueList::blocked, QueueList::preempting, QueueList::reserved};

}  // namespace

bool QueuePass::catch_up(WorkBudget& budget) {
  if (!lists_ && last_pass_at_ == queue_.generation()) return true;
  if (!lists_) lists_ = {std::exchange(last_pass_at_, queue_.generation())};

  for (; lists_->list < pools.size() * lists_to_pass_over.size(); ++lists_->list, lists_->next.reset()) {
    const PendingQueue::JobsByRank& jobs =
        queue_.on(lists_to_pass_over[lists_->list / pools.size()], pools[lists_->list % pools.size()]);
    for (auto next = lists_->next ? jobs.lower_bound(*lists_->next) : jobs.begin(); next != jobs.end();) {
      lists_->next = next->first;
      if (budget.is_spent()) return false;
      JobEntry& job = *next++->second;
      budget.spend(steps_to_look_at(federation_, job.needs));
      mark_due_if_it_may_start(job, lists_->since);
    }
  }
  // The jobs that an unfinished pass did not reach have yet to see what was freed before it.
  backlog_ = {backlog_ ? backlog_->since : lists_->since};
  if (policy_.queue_policy == QueuePolicy::fcfs) backlog_.reset();  // there is no backfill
  lists_.reset();
  return true;
}

void QueuePass::go_on_in_backlog(WorkBudget& budget) {
  constexpr std::size_t most_jobs_at_a_time = 1024;
  auto& [since, count, next] = *backlog_;
  auto jobs = queue_.backlog_by_needs().first_with_room(next, count + 1, [&](const JobEntry& job) {
    budget.spend(steps_to_look_at(federation_, job.needs));
    return !job.is_booked() && prefilter_.lacks_room(job) && !preemptor_.may_take_room_at_priority_of(job) &&
           !any_uses_placeholders(federation_, job.needs);
  });
  for (std::size_t done = 0; JobEntry * job : jobs) {
    if (done++ == count || (done > 1 && budget.is_spent())) {
      next = job->rank;
      count = std::min(2 * count, most_jobs_at_a_time);
      return;
    }
    budget.spend(steps_to_look_at(federation_, job->needs));
    mark_due_if_it_may_start(*job, since);
  }
  backlog_.reset();
}

// Placeholders wait in a site's own queue, so they are submitted whether or not there is room now.
void QueuePass::mark_due_if_it_may_start(JobEntry& job, Generation since) {
  if (!queue_.freed_since(job, since)) return;
  if (job.list == QueueList::blocked) return queue_.retry(job);
  if (!prefilter_.check(job) || preemptor_.may_help(job) ||
      (!job.is_booked() && any_uses_placeholders(federation_, job.needs)))
    queue_.mark_due(job);
}

}  // namespace tutti::broker

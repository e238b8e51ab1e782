#include "broker/scheduler/hold_order.hpp"

#include "broker/scheduler/planning_attempt.hpp"

namespace tutti::broker {

std::vector<const void*> HoldOrder::shared_by(const JobEntry& job) const {
  std::vector<const void*> shared(job.planning->clusters.begin(), job.planning->clusters.end());
  quotas_.each_shared_quota(job, [&](const void* quota) { shared.push_back(quota); });
  return shared;
}

void HoldOrder::join(JobEntry& job) {
  if (last_.empty()) return;
  for (const void* shared : shared_by(job)) {
    const auto last = last_.find(shared);
    if (last == last_.end()) continue;
    const auto ahead = last->second.lock();
    if (!ahead) {
      last_.erase(last);
    } else if (auto& behind = ahead->position.behind;
               behind.empty() || behind.back().attempt.lock() != job.planning) {
      behind.push_back({&job, job.planning});
      ++job.planning->position.holds_ahead;
    }
  }
}

void HoldOrder::note_provisional_hold(JobEntry& job) {
  for (const void* shared : shared_by(job)) last_[shared] = job.planning;
}

// A job does not wait long for a hold on a slow cluster. Its own holds are real, so at worst it gets a later
// start than it might have had.
void HoldOrder::wait(JobEntry& job, std::function<void()> go_on) {
  job.planning->position.when_first = std::move(go_on);
  waiting_.push_back({clock_.now() + timing_.patience, {&job, job.planning}});
}

void HoldOrder::confirm(PlanningAttempt& attempt) {
  for (AttemptRef& next : std::exchange(attempt.position.behind, {})) {
    const auto other = next.attempt.lock();
    if (other && --other->position.holds_ahead == 0 && other->position.when_first)
      first_.push_back(std::move(next));
  }
}

void HoldOrder::leave(PlanningAttempt& attempt) {
  for (AttemptRef& next : std::exchange(attempt.position.behind, {})) withdrawn_.push_back(std::move(next));
}

JobEntry* HoldOrder::pop_withdrawn() {
  while (!withdrawn_.empty() && withdrawn_.front().attempt.expired()) withdrawn_.pop_front();
  if (withdrawn_.empty()) return nullptr;
  JobEntry* job = withdrawn_.front().job;
  withdrawn_.pop_front();
  return job;
}

bool HoldOrder::resume_one() {
  while (!waiting_.empty() &&
         (waiting_.front().second.attempt.expired() || waiting_.front().first <= clock_.now())) {
    first_.push_back(std::move(waiting_.front().second));
    waiting_.pop_front();
  }
  for (; !first_.empty(); first_.pop_front()) {
    const auto attempt = first_.front().attempt.lock();
    if (!attempt || !attempt->position.when_first) continue;
    first_.pop_front();
    std::exchange(attempt->position.when_first, nullptr)();
    return true;
  }
  return false;
}

}  // namespace tutti::broker

#include "agent/backends/batch/reconciler_thread.hpp"

#include <utility>

#include "core/net/loop.hpp"

namespace tutti::agent {

ReconcilerThread::ReconcilerThread(BatchSystem& batch_system, const ShepherdChannel& channel,
                                   const SiteMarks& marks, const BatchSettings& settings,
                                   std::function<void(ReconcileResult)> report)
    : reconciler_(batch_system, channel, marks, settings),
      thread_([this, &batch_system, report = std::move(report)](const std::stop_token& stop) {
        batch_system.set_stop_token(stop);
        for (Instant next_round = never; await_work(next_round, stop);) {
          ReconcileResult result = reconciler_.round(desired_state_, scope_);
          next_round = result.next_round;
          report(std::move(result));
        }
      }) {}

void ReconcilerThread::set_desired_state(DesiredState desired_state) {
  const std::scoped_lock lock(mutex_);
  pending_state_ = std::move(desired_state);
  changed_.notify_one();
}

void ReconcilerThread::refresh(SiteRefresh what) {
  const std::scoped_lock lock(mutex_);
  pending_refresh_.load |= what.load;
  pending_refresh_.rules |= what.rules;
  changed_.notify_one();
}

bool ReconcilerThread::await_work(Instant until, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return pending_state_ || pending_refresh_.load || pending_refresh_.rules; };
  until >= never ? changed_.wait(lock, stop, has_work)
                 : changed_.wait_for(lock, stop, until - net::wall_clock(), has_work);
  scope_ = {.jobs = pending_state_.has_value(),
            .for_a_hold = pending_refresh_.load,
            .rules = pending_refresh_.rules};
  pending_refresh_ = {};
  if (pending_state_) desired_state_ = *std::exchange(pending_state_, std::nullopt);
  return !stop.stop_requested();
}

}  // namespace tutti::agent

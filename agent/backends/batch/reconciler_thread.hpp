// Runs a reconciler's rounds on a thread of their own: when a round is due, and at once when the desired
// state changes or a refresh is asked for.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "agent/backends/batch/reconciler.hpp"

namespace tutti::agent {

class ReconcilerThread {
 public:
  // `report` is called on the new thread, after each round.
  ReconcilerThread(BatchSystem& batch_system, const ShepherdChannel& channel, const SiteMarks& marks,
                   const BatchSettings& settings, std::function<void(ReconcileResult)> report);

  void set_desired_state(DesiredState desired_state);
  void refresh(SiteRefresh what);

 private:
  // Waits for work or until that time, and sets up the next round. Returns false if the thread is to stop.
  bool await_work(Instant until, const std::stop_token& stop);

  // Only the thread uses these.
  Reconciler reconciler_;
  DesiredState desired_state_;
  ReadScope scope_;

  std::mutex mutex_;  // guards the two pending members
  std::condition_variable_any changed_;
  std::optional<DesiredState> pending_state_;
  SiteRefresh pending_refresh_;
  std::jthread thread_;
};

}  // namespace tutti::agent

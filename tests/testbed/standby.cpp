// The testbed's second broker, and a store that is slow to answer. The fence is that of PostgresStore: only
// the latest leader can read or write.
#include <utility>

#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

void Testbed::take_over(Millis old_leader_lasts) {
  note("standby", "TAKES OVER");
  waiting_leader_.reset();
  old_leader_ = std::make_shared<SidelinedBroker>(SidelinedBroker{{"old"}, std::move(engine), epoch_++});
  if (!old_leader_->engine) old_leader_.reset();
  broker.wake = never;
  for (auto& [name, agent] : agents) agent.dials_old_leader = true;
  start_broker();
  clock.after(old_leader_lasts, [this, old = old_leader_] {
    if (old_leader_ == old) old_leader_.reset();
  });
}

void Testbed::await_store(broker::Effects step) {
  const bool is_stored = random.percent(50);
  note("broker", is_stored ? "waits for a write that was made" : "waits for a write that was not made");
  const auto waiting = std::make_shared<SidelinedBroker>(SidelinedBroker{{"old"}, std::move(engine), epoch_});
  waiting_leader_ = waiting;
  broker.wake = never;
  if (is_stored && !store_and_act(broker, std::exchange(step.writes, {}), {})) {
    crash_broker();
    return clock.after(broker.downtime, [this] { start_broker(); });
  }
  clock.at(store_is_away_until, [this, waiting, step = std::move(step)]() mutable {
    if (waiting_leader_ != waiting) {
      // It was replaced meanwhile, and goes on as one does that was frozen.
      old_leader_ = waiting;
      clock.after(Seconds{5}, [this, waiting] {
        if (old_leader_ == waiting) old_leader_.reset();
      });
      return finish_old_leaders_step(std::move(step));
    }
    engine = std::move(std::exchange(waiting_leader_, nullptr)->engine);
    finish_step(std::move(step));
    for (BrokerEvent& event : waiting->postponed) tell_leader(std::move(event));
  });
}

void Testbed::tell_old_leader(const BrokerEvent& event) try {
  event(*old_leader_->engine);
  finish_old_leaders_step(old_leader_->engine->step(clock.now()));
} catch (const Fenced&) {
  old_leader_.reset();
}

void Testbed::finish_old_leaders_step(broker::Effects step) {
  if (!step.writes.empty() && store_is_fenced) {
    note("old", "is stopped by the fence");
    ++writes_fenced;
    return old_leader_.reset();
  }
  std::erase_if(step.replies,
                [&](const auto& reply) { return !reply_callbacks_.contains(reply.second.ticket); });
  store_and_act(broker, step.writes, actions_of(step, old_leader_->epoch));
  wake_at(*old_leader_, step.wake, [this, old = old_leader_] {
    if (old_leader_ == old) tell_old_leader([](broker::Engine&) {});
  });
}

}  // namespace tutti::testbed

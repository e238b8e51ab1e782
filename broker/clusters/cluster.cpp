#include "broker/clusters/cluster.hpp"

#include <fmt/core.h>

namespace tutti::broker {

void ClockOffset::sample(Instant sent, Instant now) {
  constexpr Seconds period{4};
  const Millis offset = sent - now;
  if (!period_began_ || now - *period_began_ >= period) {
    previous_ = period_began_ ? current_ : offset;
    current_ = offset;
    period_began_ = now;
  }
  current_ = std::max(current_, offset);
}

bool Cluster::is_healthy(const Timing& timing) const {
  return is_reachable() && !inventory.problem &&
         std::chrono::abs(clock.estimate()) <= timing.max_clock_offset;
}

std::string Cluster::why_down(const Timing& timing) const {
  if (is_healthy(timing)) return up ? "" : "its agent is just joining";
  if (!session) {
    return ever_heard ? "its agent has been silent since " + to_text(this_second(last_heard))
                      : "its agent has not connected";
  }
  if (joined.relation == StoreHistory::Relation::foreign) {
    return "its agent last served another broker; if that one is gone for good, run `tutti recover`";
  }
  if (joined.broker_is_behind) return "the broker was restored from a backup; run `tutti recover`";
  if (inventory.problem) return *inventory.problem;
  const Millis offset = clock.estimate();
  return fmt::format("its clock is {} {} the broker's, and at most {} is allowed; synchronise them",
                     to_text(std::chrono::ceil<Seconds>(std::chrono::abs(offset))),
                     offset > Millis{0} ? "ahead of" : "behind", to_text(timing.max_clock_offset));
}

}  // namespace tutti::broker

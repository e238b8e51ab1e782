#include "broker/scheduler/placeholder_timing.hpp"

#include <algorithm>

#include "broker/jobs/idling.hpp"

namespace tutti::broker {
namespace {

// Sites plan by time limits, and most jobs end well before theirs. So a wait may turn out this many times
// shorter than it was estimated, and often turns out half as long.
constexpr int best_case = 4;
constexpr int usual_case = 2;

constexpr Seconds shortest_pause{5};
constexpr Seconds pause_while_idling{15};
constexpr Seconds longest_pause{60};

class PlaceholderTimer {
 public:
  PlaceholderTimer(const Job& job, const OfferedStarts& offered, const Federation& federation, Instant now)
      : job_(job), plan_(*job.plan()), offered_(offered), federation_(federation), now_(now) {}

  PlaceholderTiming decide() && {
    timing_.look_again = now_ + longest_pause;
    for (const PartTransfer& transfer : job_.transfers) {
      if (!transfer.is_under_way(peer::TransferStep::stage_in)) continue;
      timing_.awaits_inputs = true;
      not_before_ = std::max(not_before_, next_second(transfer.expected_end));
    }
    timing_.meeting = not_before_;
    for (const ClusterBooking& booking : plan_.bookings) {
      last_sent_ = std::max(last_sent_, booking.placeholders.sent_at);
      some_idle_ |= idle_since(plan_, booking).has_value();
      if (const Time start = expected_start(booking);
          start > timing_.meeting || timing_.last_cluster.empty()) {
        timing_.meeting = std::max(timing_.meeting, start);
        timing_.last_cluster = booking.cluster;
      }
    }
    for (const ClusterBooking& booking : plan_.bookings) {
      if (booking.placeholders.withheld) consider_sending(booking);
    }
    for (const ClusterBooking& booking : plan_.bookings) {
      if (idle_since(plan_, booking)) consider_withdrawing(booking);
    }
    return std::move(timing_);
  }

 private:
  [[nodiscard]] Time expected_start(const ClusterBooking& booking) const {
    const Time soonest = next_second(now_);
    const Time offered = std::max(offered_.at(booking.cluster).all_parts, soonest);
    if (!booking.has_placeholders_sent() || !federation_.at(booking.cluster).up) return offered;
    // A placeholder that the site gives no estimate for is taken to need as long again as it has waited.
    const Time guess = std::max(idle_since(plan_, booking) ? soonest : offered,
                                next_second(now_ + (now_ - booking.placeholders.sent_at)));
    Time start = soonest;
    for (const PlannedPart& part : plan_.parts) {
      if (part.cluster == booking.cluster && !part.idle_since && !part.status.allocated)
        start = std::max(start, std::min(part.status.estimated_start.value_or(guess), never));
    }
    return start;
  }

  // A site whose queue holds more than its calendar shows is likely to be late again.
  [[nodiscard]] Millis likely_wait(const ClusterBooking& booking) const {
    return expected_start(booking) - now_ +
           (booking.placeholders.withheld ? booking.placeholders.delay : Seconds{0});
  }

  void consider_sending(const ClusterBooking& booking) {
    if (timing_.meeting >= never) return;
    const Time first = std::max(offered_.at(booking.cluster).any_part, next_second(now_));
    const Millis own = likely_wait(booking) - (expected_start(booking) - first);
    // Waiting brings the other clusters' lead and boot no closer, and a placeholder can idle through those.
    const Seconds may_idle = federation_.at(booking.cluster).inventory.idle_limit * 3 / 4;
    Instant due = not_before_ - own - may_idle;
    for (const ClusterBooking& other : plan_.bookings) {
      const Millis may_differ =
          std::max<Millis>(usual_case * own, own + (other.placeholder ? placeholder_lead : may_idle));
      due = std::max(due, now_ + likely_wait(other) - may_differ);
    }
    if (!some_idle_) due = std::max(due, booking.placeholders.backoff_until);
    if (due > now_) return look_again_by(std::max(due, now_ + shortest_pause));
    // Nothing is known yet of how long the inputs will take.
    if (std::ranges::count(job_.transfers, Instant{}, &PartTransfer::expected_end) > 0 &&
        timing_.awaits_inputs)
      return look_again_by(now_ + Seconds{1});
    timing_.to_send.push_back(booking.cluster);
    last_sent_ = now_;
  }

  void consider_withdrawing(const ClusterBooking& booking) {
    const Instant deadline = idle_deadline(job_, booking, federation_, now_);
    const bool may_meet = now_ + (timing_.meeting - now_) / best_case <= deadline && not_before_ <= deadline;
    if (may_meet) return look_again_by(now_ + pause_while_idling);
    // A site may start a placeholder at once, whatever its calendar says.
    if (now_ < last_sent_ + placeholder_lead) return look_again_by(last_sent_ + placeholder_lead);
    timing_.to_withdraw.push_back(booking.cluster);
  }

  void look_again_by(Instant time) { timing_.look_again = std::min(timing_.look_again, time); }

  const Job& job_;
  const Plan& plan_;
  const OfferedStarts& offered_;
  const Federation& federation_;
  Instant now_;
  Time not_before_ = job_.spec->not_before.value_or(Time{});  // or when its inputs will be in place
  Instant last_sent_{};
  bool some_idle_ = false;
  PlaceholderTiming timing_;
};

}  // namespace

PlaceholderTiming time_placeholders(const Job& job, const OfferedStarts& offered,
                                    const Federation& federation, Instant now) {
  return PlaceholderTimer(job, offered, federation, now).decide();
}

}  // namespace tutti::broker

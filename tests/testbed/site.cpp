#include "tests/testbed/site.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "core/model/idset.hpp"
#include "tests/testbed/violation.hpp"

namespace tutti::testbed {

SimulatedSite::SimulatedSite(Kind kind, Traits traits, std::int64_t nodes, SimulatedClock& clock,
                             SeededRandom& random)
    : kind_(kind),
      traits_(traits),
      usable_from_(static_cast<std::size_t>(nodes), traits.boot > Seconds{0} ? Instant{never} : Instant{}),
      clock_(clock),
      random_(random) {}

std::vector<agent::SiteLoad> SimulatedSite::load() const {
  std::vector<agent::SiteLoad> load;
  for (std::size_t rank = 0; traits_.boot > Seconds{0} && rank < usable_from_.size(); ++rank) {
    const Instant up = usable_from_[rank] < never ? usable_from_[rank] : now() + traits_.boot;
    if (up > now()) load.push_back({fmt::to_string(rank), {this_second(now()), next_second(up)}});
  }
  return load;
}

void SimulatedSite::carry_out(const agent::BackendCommand& command) {
  SiteBooking& booking = bookings_[command.spec->key];
  booking.spec = command.spec;
  booking.shepherds.resize(command.spec->parts.size());
  std::visit([&](const auto& what) { on(booking, what); }, command.what);
}

void SimulatedSite::dispose_unwanted(const std::function<bool(BookingKey)>& is_wanted) {
  for (auto next = bookings_.begin(); next != bookings_.end();) {
    auto& [key, booking] = *next++;
    if (!is_wanted(key)) on(booking, agent::command::Dispose{});
  }
}

void SimulatedSite::later(BookingKey key, Millis delay, std::function<void(SiteBooking&)> action) {
  clock_.after(delay, [this, key, action = std::move(action)] {
    if (const auto found = bookings_.find(key); found != bookings_.end()) action(found->second);
  });
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Secure&) {
  const BookingKey key = booking.spec->key;
  for (const agent::BookedPart& part : booking.spec->parts) boot_nodes(part);
  const bool at_once = kind_ != Kind::batch || booking.secured;
  later(key, at_once ? Millis{0} : Millis{random_.between(0, longest_delay.count())},
        [this, key](SiteBooking& current) {
          if (!current.secured && random_.percent(percent_refused))
            return on_event({key, agent::event::Lost{"the site refused it"}});
          if (!current.secured && now() < refuses_until)
            return on_event(
                {key, agent::event::Lost{"the user is at a submit limit", false, {{"SubmitLimit", true}}}});
          current.secured = true;
          on_event({key, agent::event::Secured{}});
        });
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Prepare& prepare) {
  const std::size_t part = prepare.part;
  const SimulatedShepherd& shepherd = booking.shepherds[part];
  if (shepherd.outcome) return on_event({booking.spec->key, agent::event::Ended{part, *shepherd.outcome}});
  const bool queues = kind_ == Kind::placeholder && !shepherd.waiting;
  later(booking.spec->key, Millis{queues ? random_.between(0, longest_delay.count()) : 0},
        [this, part](SiteBooking& current) { await_nodes(current, part); });
}

void SimulatedSite::boot_nodes(const agent::BookedPart& part) {
  if (traits_.boot == Seconds{0}) return;
  for (const std::int64_t rank : parse_idset(part.grant.ranks)) {
    Instant& usable = usable_from_.at(static_cast<std::size_t>(rank));
    if (usable >= never) usable = now() + Millis{random_.between(0, Millis{traits_.boot}.count())};
  }
}

void SimulatedSite::await_nodes(SiteBooking& booking, std::size_t part) {
  const BookingKey key = booking.spec->key;
  const agent::BookedPart& booked = booking.spec->parts[part];
  Instant usable = kind_ == Kind::placeholder ? queue_stands_until : Instant{};
  for (const std::int64_t rank : parse_idset(traits_.whole_nodes ? booked.grant.ranks : ""))
    usable = std::max(usable, usable_from_.at(static_cast<std::size_t>(rank)));
  if (booked.launch.account == barred_account && kind_ == Kind::batch)
    return on_event({key, agent::event::Queued{part, {{"BadConstraints"}}}});
  if (usable > now() && !booking.shepherds[part].waiting) {
    on_event({key, agent::event::Queued{part, {{"Resources"}}}});
    return later(key, usable - now(), [this, part](SiteBooking& current) { await_nodes(current, part); });
  }
  if (!std::exchange(booking.shepherds[part].waiting, true) && traits_.whole_nodes)
    on_event({key, agent::event::Queued{part, {}, this_second(now())}});
  on_event({key, agent::event::Ready{part, kind_ == Kind::placeholder ? "somewhere" : ""}});
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Start& start) {
  const std::size_t part = start.part;
  SimulatedShepherd& shepherd = booking.shepherds[part];
  if (!claims_attempts && shepherd.began) shepherd = {};
  if (shepherd.began) on_event({booking.spec->key, agent::event::Started{part, *shepherd.began}});
  if (shepherd.outcome) return on_event({booking.spec->key, agent::event::Ended{part, *shepherd.outcome}});
  shepherd.start_signal = start.start_signal;
  if (std::exchange(shepherd.signalled, true)) return;
  const Millis hang = std::exchange(next_go_hangs_for, std::nullopt).value_or(Millis{0});
  if (hang > Millis{0} && on_hang) on_hang(booking.spec->key, part);
  later(booking.spec->key, start.start_signal.at - now() + hang,
        [this, part](SiteBooking& current) { begin(current, part); });
}

void SimulatedSite::begin(SiteBooking& booking, std::size_t part) {
  SimulatedShepherd& shepherd = booking.shepherds[part];
  if (shepherd.outcome) return;
  if (now() >= shepherd.start_signal.start_deadline)
    return end(booking, part, {Ending::unstarted, {}, "go came too late"});
  shepherd.began = now();
  on_start(booking, part);
  on_event({booking.spec->key, agent::event::Started{part, now()}});
  const auto command = booking.spec->parts[part].whole_launch().command;
  later(booking.spec->key, Seconds{std::stol(command.at(0))},
        [this, part, code = std::stoi(command.at(1))](SiteBooking& current) {
          end(current, part, {current.shepherds[part].terminated_as.value_or(Ending::exited), code});
        });
  enforce_time_limit(booking, part);
}

void SimulatedSite::enforce_time_limit(SiteBooking& booking, std::size_t part) {
  const StartSignal& start_signal = booking.shepherds[part].start_signal;
  later(booking.spec->key, start_signal.end - now(),
        [this, part, end = start_signal.end, grace = start_signal.grace](SiteBooking& current) {
          if (current.shepherds[part].start_signal.end == end)
            return terminate(current, part, Ending::timed_out, grace);
          enforce_time_limit(current, part);
        });
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Stop& stop) {
  const SimulatedShepherd& shepherd = booking.shepherds[stop.part];
  if (shepherd.outcome)
    return on_event({booking.spec->key, agent::event::Ended{stop.part, *shepherd.outcome}});
  if (!shepherd.began) return end(booking, stop.part, {Ending::unstarted});
  terminate(booking, stop.part, Ending::stopped, stop.grace);
}

void SimulatedSite::terminate(SiteBooking& booking, std::size_t part, Ending why, Seconds grace) {
  if (booking.shepherds[part].terminated_as) return;
  booking.shepherds[part].terminated_as = why;
  const bool ignores_sigterm = booking.spec->parts[part].whole_launch().command.size() > 2;
  later(booking.spec->key, ignores_sigterm ? grace : Millis{5},
        [this, part, why, ignores_sigterm](SiteBooking& current) {
          end(current, part, {why, ignores_sigterm ? 137 : 143});
        });
}

void SimulatedSite::end(SiteBooking& booking, std::size_t part, Outcome outcome) {
  SimulatedShepherd& shepherd = booking.shepherds[part];
  if (shepherd.outcome) return;
  shepherd.outcome = outcome;
  if (shepherd.waiting && traits_.epilog > Seconds{0}) {
    for (const std::int64_t rank : parse_idset(booking.spec->parts[part].grant.ranks))
      usable_from_.at(static_cast<std::size_t>(rank)) =
          now() + Millis{random_.between(0, Millis{traits_.epilog}.count())};
  }
  on_event({booking.spec->key, agent::event::Ended{part, std::move(outcome)}});
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Extend&) {
  on_event({booking.spec->key,
            agent::event::Extended{random_.percent(percent_refused) ? std::optional{"the site refused it"}
                                                                    : std::nullopt}});
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Retime&) {
  for (std::size_t part = 0; part < booking.shepherds.size(); ++part) {
    booking.shepherds[part].start_signal.end = booking.spec->parts[part].interval.end;
  }
}

void SimulatedSite::on(SiteBooking& booking, const agent::command::Dispose&) {
  const BookingKey key = booking.spec->key;
  if (std::ranges::any_of(booking.shepherds, &SimulatedShepherd::is_running)) {
    throw Violation(fmt::format("job {} lost its booking while it was running", key.job));
  }
  bookings_.erase(key);
}

void SimulatedSite::end_job(JobId job, const Outcome& outcome) {
  for (auto& [key, booking] : bookings_) {
    for (std::size_t part = 0; key.job == job && part < booking.shepherds.size(); ++part) {
      end(booking, part, booking.shepherds[part].began ? outcome : Outcome{Ending::unstarted});
    }
  }
}

void SimulatedSite::lose(BookingKey key) {
  on_event({key, agent::event::Lost{"the site deleted its reservation"}});
}

}  // namespace tutti::testbed

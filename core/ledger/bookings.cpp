#include "core/ledger/bookings.hpp"

#include <algorithm>

#include "core/model/hostlist.hpp"

namespace tutti {
namespace {

using peer::PartPhase;

constexpr Seconds overrun_noticed{1};
constexpr Seconds overrun_step{5};
constexpr Seconds idle_allowance{10};  // the broker gives up on idle placeholders first, if it can

std::optional<std::size_t> index_of(const Booking& booking, const std::string& name) {
  const auto& parts = booking.contract->parts;
  const auto found = std::ranges::find(parts, name, &ContractPart::name);
  if (found == parts.end()) return std::nullopt;
  return found - parts.begin();
}

bool has_begun(const Booking& booking) {
  return std::ranges::any_of(booking.parts, [](const PartRecord& part) { return part.cue.has_value(); });
}

Time cut_off_of(const Booking& booking, std::size_t part) {
  const auto [start, end] = booking.contract->parts[part].interval;
  return std::min(start + booking.patience, end);
}

bool is_over(const Booking& booking) { return std::ranges::all_of(booking.parts, &PartRecord::ended); }

}  // namespace

std::string address_of(const LedgerSettings& settings, const std::string& hosts) {
  constexpr std::string_view host = "{host}";
  std::string address = settings.address;
  const auto at = address.find(host);
  if (at != std::string::npos && !hosts.empty())
    address.replace(at, host.size(), expand_hostlist(hosts).front());
  return address;
}

const Booking* Bookings::find(BookingKey key) const {
  const auto found = bookings_.find(key);
  return found == bookings_.end() ? nullptr : &found->second;
}

Booking* Bookings::find_mutable(BookingKey key) { return const_cast<Booking*>(find(key)); }

void Bookings::order(const Booking& booking, decltype(Order::what) what) {
  changes_.orders.push_back({booking.contract, std::move(what)});
}

// What the back end would tell again after a restart is reported, but not worth a write of its own.
void Bookings::touch(const Booking& booking, bool store) {
  if (store) changes_.to_store.insert(booking.key());
  if (booking.secured || booking.trouble || has_begun(booking) || is_over(booking)) {
    changes_.to_report.insert(booking.key());
  }
  timers_.set(booking.key(), Instant{});
}

void Bookings::add(Booking booking) {
  const Booking& added = bookings_.emplace(booking.key(), std::move(booking)).first->second;
  order(added, order::Secure{added.replaces});
  touch(added, true);
}

void Bookings::restore(Booking booking, Instant now) {
  Booking& restored = bookings_.emplace(booking.key(), std::move(booking)).first->second;
  if (is_over(restored)) return order(restored, order::Dispose{});
  order(restored, order::Secure{restored.replaces});
  for (std::size_t index = 0; index < restored.parts.size(); ++index) {
    PartRecord& part = restored.parts[index];
    if (part.status.phase == PartPhase::ready) part.status.phase = PartPhase::booked;
    if (part.ended()) order(restored, order::Stop{index});
    if (!part.may_be_running()) continue;
    in_possession_.emplace(restored.key(), index);
    order(restored, order::Start{index, *part.cue});
    if (part.kill_by)
      order(restored, order::Stop{index, std::max(*part.kill_by - next_second(now), Seconds{0})});
  }
  touch(restored, false);
}

void Bookings::enter_all_in_diary() {
  for (auto& [key, booking] : bookings_) {
    for (std::size_t index = 0; index < booking.parts.size(); ++index) {
      const PartRecord& part = booking.parts[index];
      const ContractPart& agreed = booking.contract->parts[index];
      if (part.ended()) continue;
      Diary::Entry entry{.interval = {agreed.interval.start, part.status.kept_until}, .charge = part.charge};
      if (booking.kept_from && agreed.demand.offset == Seconds{0}) entry.interval.start = *booking.kept_from;
      if (!agreed.grant.hosts.empty() || !agreed.grant.paths.empty()) {
        entry.allocation = diary_.matcher().resolve(agreed.grant);
        if (!entry.allocation && !has_begun(booking))
          set_trouble(booking, "some of its nodes no longer exist");
      }
      diary_.enter(key, index, std::move(entry));
    }
    timers_.set(key, Instant{});
  }
}

void Bookings::vet_again(const Desk& desk) {
  for (auto& [key, booking] : bookings_) {
    const Contract& contract = *booking.contract;
    std::vector<Demand> demands;
    for (std::size_t index = 0; index < booking.parts.size(); ++index) {
      if (!booking.parts[index].cue && !booking.parts[index].ended())
        demands.push_back(contract.parts[index].demand);
    }
    if (demands.empty() || booking.trouble) continue;
    if (auto obstacle = desk.vet(contract.user, demands)) {
      set_trouble(booking, std::move(obstacle->text));
    } else if (settings_.accounts.at(contract.user) != contract.account) {
      set_trouble(booking, "its user now has another account");
    }
  }
}

// As under Slurm, a drain lets a job that has begun go on.
void Bookings::check_for_outages() {
  if (diary_.outages().empty()) return;
  for (auto& [key, booking] : bookings_) {
    if (booking.trouble || has_begun(booking)) continue;
    if (const auto* outage = diary_.outage_under(key)) set_trouble(booking, outage->why);
  }
}

void Bookings::set_trouble(Booking& booking, std::string why, bool for_good) {
  booking.trouble = std::move(why);
  booking.for_good = for_good;
  touch(booking, false);
}

void Bookings::set_intervals(Booking& booking, const std::vector<Interval>& intervals) {
  auto contract = std::make_shared<Contract>(*booking.contract);
  for (std::size_t index = 0; index < booking.parts.size(); ++index) {
    PartRecord& part = booking.parts[index];
    if (part.ended()) continue;
    const Time end = intervals[index].end;
    changes_.gained |= end < part.status.kept_until;
    contract->parts[index].interval = intervals[index];
    part.status.end = part.status.kept_until = end;
    if (part.cue) part.cue->end = end;
    diary_.set_end(booking.key(), index, end);
  }
  booking.contract = std::move(contract);
  touch(booking, true);
}

// Only a part that is ready takes its cue. One that was, before a restart, will say so again and be cued
// again.
void Bookings::go(const peer::Go& go) {
  Booking* booking = find_mutable(go.key);
  if (booking == nullptr) return;
  if (std::exchange(booking->estimated, false)) {
    std::vector<Interval> intervals;
    for (const ContractPart& part : booking->contract->parts)
      intervals.push_back(part.demand.stretch(go.start));
    set_intervals(*booking, intervals);
  }
  for (const Cue& cue : go.cues) {
    const auto index = index_of(*booking, cue.part);
    if (!index || booking->parts[*index].status.phase != PartPhase::ready) continue;
    PartRecord& part = booking->parts[*index];
    part.status.phase = PartPhase::cued;
    part.cue = cue;
    part.cue->lapses = cut_off_of(*booking, *index);
    order(*booking, order::Start{*index, *part.cue});
    changes_.cued.push_back(go.key);
    touch(*booking, true);
  }
}

void Bookings::stop(const peer::Stop& stop, Instant now) {
  changes_.to_report.insert(stop.key);
  Booking* booking = find_mutable(stop.key);
  if (booking == nullptr) return;
  for (const auto& name : stop.parts) {
    if (const auto index = index_of(*booking, name)) stop_part(*booking, *index, stop.grace, now);
  }
}

void Bookings::release(BookingKey key, Seconds grace, Instant now) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr) return;
  booking->released = true;
  touch(*booking, true);
  for (std::size_t index = 0; index < booking->parts.size(); ++index) stop_part(*booking, index, grace, now);
  forget_if_done(*booking);
}

void Bookings::supersede(BookingKey key, Seconds grace, Instant now) {
  Booking* booking = find_mutable(key);
  if (booking == nullptr) return;
  if (!has_begun(*booking)) return release(key, grace, now);
  for (std::size_t index = 0; index < booking->parts.size(); ++index) stop_part(*booking, index, grace, now);
}

// A cue is stored before the back end sees it, so a part without one has certainly not run.
void Bookings::stop_part(Booking& booking, std::size_t index, Seconds grace, Instant now) {
  PartRecord& part = booking.parts[index];
  if (part.ended() || part.kill_by) return;
  order(booking, order::Stop{index, grace});
  if (!part.cue) return end_part(booking, index, {Ending::unstarted});
  part.kill_by = next_second(now) + grace;
  touch(booking, true);
}

void Bookings::end_part(Booking& booking, std::size_t index, Outcome outcome) {
  booking.parts[index].status.phase = PartPhase::ended;
  booking.parts[index].status.outcome = std::move(outcome);
  diary_.strike(booking.key(), index);
  changes_.gained = true;
  if (in_possession_.erase({booking.key(), index}) > 0) {
    for (const BookingKey waiting : std::exchange(awaiting_clearance_, {})) timers_.set(waiting, Instant{});
  }
  if (is_over(booking)) order(booking, order::Dispose{});
  touch(booking, true);
}

void Bookings::forget_if_done(Booking& booking) {
  if (!booking.released || !is_over(booking)) return;
  const BookingKey key = booking.key();
  timers_.cancel(key);
  changes_.to_report.erase(key);
  bookings_.erase(key);
}

void Bookings::extend(const peer::Extend& extend) {
  const auto refuse = [&](std::string why) {
    changes_.extensions.push_back({extend.ticket, std::move(why)});
  };
  Booking* booking = find_mutable(extend.key);
  if (booking == nullptr) return refuse("the booking is gone");
  if (extend.parts.empty() || is_over(*booking)) return changes_.extensions.push_back({extend.ticket});
  if (settings_.guarantee == Guarantee::estimated)
    return refuse("a placeholder's time limit cannot be raised");

  order::Stretch stretch{.end = extend.end};
  for (const auto& name : extend.parts) {
    const auto index = index_of(*booking, name);
    if (!index || booking->parts[*index].ended()) continue;
    PartRecord& part = booking->parts[*index];
    const SiteLimits& limits = settings_.limits;
    if (limits.duration && extend.end - booking->contract->parts[*index].interval.start > *limits.duration) {
      return refuse("the site's limit on duration is " + to_text(*limits.duration));
    }
    if (limits.nodes && diary_.booked_nodes().first_above(*limits.nodes - part.charge.nodes,
                                                          part.status.kept_until, extend.end) < extend.end) {
      return refuse("the federation would pass the site's limit on nodes");
    }
    if (!diary_.could_keep(extend.key, *index, extend.end))
      return refuse("its nodes are booked by others then");
    part.status.kept_until = std::max(part.status.kept_until, extend.end);
    diary_.set_end(extend.key, *index, part.status.kept_until);
    stretch.parts.push_back(*index);
    touch(*booking, true);
  }
  booking->extending = extend.ticket;
  order(*booking, std::move(stretch));
}

void Bookings::retime(const peer::Retime& retime) {
  Booking* booking = find_mutable(retime.key);
  if (booking == nullptr || retime.ends.size() != booking->parts.size() || is_over(*booking)) return;
  std::vector<Interval> intervals;
  intervals.reserve(booking->parts.size());
  for (std::size_t index = 0; index < booking->parts.size(); ++index) {
    intervals.push_back({booking->contract->parts[index].interval.start,
                         std::min(retime.ends[index], booking->parts[index].status.kept_until)});
  }
  set_intervals(*booking, intervals);
  order(*booking, order::Retime{});
}

void Bookings::hear(News news, Instant now) {
  Booking* booking = find_mutable(news.key);
  if (booking == nullptr || is_over(*booking)) return;
  std::visit([&](const auto& what) { on(*booking, what, now); }, news.what);
  forget_if_done(*booking);
}

void Bookings::on(Booking& booking, const news::Secured& secured, Instant) {
  booking.secured = true;
  for (std::size_t index = 0; index < secured.native_ids.size(); ++index) {
    booking.parts.at(index).status.native_id = secured.native_ids[index];
  }
  touch(booking, false);
}

void Bookings::on(Booking& booking, const news::Lost& lost, Instant) {
  set_trouble(booking, lost.why, lost.for_good);
}

void Bookings::on(Booking& booking, const news::Ready& ready, Instant now) {
  PartRecord& part = booking.parts.at(ready.part);
  if (!part.waiting_since) part.waiting_since = now;
  if (!ready.hosts.empty()) {
    if (settings_.guarantee == Guarantee::reserved) part.status.size.nodes = count_hosts(ready.hosts);
    part.status.hosts = ready.hosts;
    part.status.address = address_of(settings_, ready.hosts);
  }
  timers_.set(booking.key(), Instant{});
}

void Bookings::on(Booking& booking, const news::Started& started, Instant) {
  PartRecord& part = booking.parts.at(started.part);
  if (!part.may_be_running()) return;
  part.status.phase = PartPhase::running;
  part.status.began = started.at;
  touch(booking, false);
}

void Bookings::on(Booking& booking, const news::Ended& ended, Instant now) {
  PartRecord& part = booking.parts.at(ended.part);
  if (part.ended()) return;
  part.status.finished = now;
  end_part(booking, ended.part,
           part.cue ? ended.outcome : Outcome{Ending::unstarted, {}, ended.outcome.detail});
}

void Bookings::on(Booking& booking, const news::Stretched& stretched, Instant) {
  if (const auto ticket = std::exchange(booking.extending, std::nullopt)) {
    changes_.extensions.push_back({*ticket, stretched.refusal});
  }
}

Bookings::Changes Bookings::step(Instant now) {
  while (const auto key = timers_.pop_due(now)) {
    Booking* booking = find_mutable(*key);
    if (booking == nullptr) continue;
    Instant due = never;
    for (std::size_t index = 0; index < booking->parts.size(); ++index) {
      if (booking->parts[index].ended()) continue;
      due = std::min(
          due, booking->parts[index].cue ? await_end(*booking, index, now) : await_go(*booking, index, now));
    }
    if (!timers_.is_set(*key)) timers_.set(*key, due);
  }
  return std::exchange(changes_, {});
}

Instant Bookings::await_go(Booking& booking, std::size_t index, Instant now) {
  PartRecord& part = booking.parts[index];
  const Time start = booking.contract->parts[index].interval.start;

  Instant cut_off = cut_off_of(booking, index);
  if (booking.estimated) {
    cut_off =
        part.waiting_since ? *part.waiting_since + settings_.idle_limit + idle_allowance : Instant{never};
  }
  if (now >= cut_off) {
    order(booking, order::Stop{index});
    end_part(booking, index, {Ending::unstarted, {}, "no go came in time"});
    return never;
  }
  if (part.status.phase == PartPhase::ready || booking.trouble) return cut_off;

  const bool placeholder = settings_.guarantee == Guarantee::estimated;
  if (!placeholder && now < start - settings_.prepare_ahead) return start - settings_.prepare_ahead;
  if (!std::exchange(part.prepared, true)) order(booking, order::Prepare{index});
  if (!part.waiting_since) return cut_off;
  if (!placeholder && now < start - settings_.ready_ahead) return start - settings_.ready_ahead;
  if (!placeholder && !resources_are_clear({booking.key(), index})) {
    awaiting_clearance_.insert(booking.key());
    return cut_off;
  }
  part.status.phase = PartPhase::ready;
  in_possession_.emplace(booking.key(), index);
  changes_.to_report.insert(booking.key());
  return cut_off;
}

// Processes that outlast their booking keep its resources off the calendar until they are gone.
Instant Bookings::await_end(Booking& booking, std::size_t index, Instant now) {
  const Diary::Entry* entry = diary_.find(booking.key(), index);
  if (entry == nullptr) return never;
  if (now >= entry->interval.end + overrun_noticed) {
    const Cue& cue = *booking.parts[index].cue;
    diary_.set_end(booking.key(), index, std::max(cue.end + cue.grace, next_second(now)) + overrun_step);
  }
  return entry->interval.end + overrun_noticed;
}

bool Bookings::resources_are_clear(PartKey part) const {
  const Diary::Entry* wanted = diary_.find(part.first, part.second);
  if (wanted == nullptr || !wanted->allocation) return false;
  return std::ranges::none_of(in_possession_, [&](const PartKey& other) {
    const Diary::Entry* held = diary_.find(other.first, other.second);
    return held != nullptr && held->allocation &&
           diary_.matcher().overlap(*held->allocation, *wanted->allocation);
  });
}

}  // namespace tutti

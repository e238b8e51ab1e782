#include "agent/ledger/hold_table.hpp"

#include <memory>
#include <tuple>
#include <utility>

#include "agent/ledger/victim_selection.hpp"
#include "core/model/invariant.hpp"

namespace tutti::agent {
namespace {

// What a part has of its grant. With a range of nodes, that lies between the bounds of its charge.
Size size_of(const Grant& grant, const Demand& demand) {
  if (!demand.charge) return grant.size;
  const Size& least = demand.charge->least;
  const Size& most = demand.charge->most;
  const auto between = [&](std::int64_t Size::* amount) {
    const std::int64_t range = std::max<std::int64_t>(most.nodes - least.nodes, 1);
    return least.*amount + (most.*amount - least.*amount) * (grant.size.nodes - least.nodes) / range;
  };
  return {grant.size.nodes, between(&Size::cores), between(&Size::gpus)};
}

}  // namespace

peer::Held HoldTable::add(peer::Hold hold, Instant now) {
  const BookingKey key = hold.request.key;
  drop(key);
  auto allocated = allocate_within(calendar_.steps_for_a_search(), hold.request, hold.may_displace, now);
  if (auto* obstacle = std::get_if<peer::Obstacle>(&allocated))
    return {hold.ticket, std::move(obstacle->text), {}, obstacle->code};
  holds_.emplace(key, std::move(hold.request));
  leases_.set(key, now + hold.lease);
  peer::Held held{.ticket = hold.ticket, .displaces = std::get<0>(std::move(allocated))};
  if (!hold.wants_ranks) return held;
  for (const auto& [part, entry] : calendar_.entries().at(key))
    held.ranks.push_back(entry.allocation ? calendar_.matcher().whole_ranks(entry.reserved()) : "");
  return held;
}

bool HoldTable::covers(const peer::BookingRequest& request) const {
  const auto terms = [](const peer::BookingRequest& of) {
    return std::tie(of.user, of.start, of.kept_from, of.parts);
  };
  const auto hold = holds_.find(request.key);
  return hold != holds_.end() && terms(hold->second) == terms(request) &&
         !calendar_.find_conflict(request.key);
}

std::variant<Booking, peer::Obstacle> HoldTable::commit_booking(peer::Commit commit, Instant now) {
  const BookingKey key = commit.request.key;
  if (covers(commit.request)) {
    leases_.cancel(key);
    commit.request.demands = std::move(holds_.extract(key).mapped().demands);
  } else {
    // The search fitted one budget when it made the hold, so two leave room for whatever has changed since.
    drop(key);
    auto allocated = allocate_within(2 * calendar_.steps_for_a_search(), commit.request, {}, now);
    if (auto* obstacle = std::get_if<peer::Obstacle>(&allocated)) return std::move(*obstacle);
  }
  return make_booking(std::move(commit));
}

bool HoldTable::drop(BookingKey key) {
  if (holds_.erase(key) == 0) return false;
  leases_.cancel(key);
  calendar_.remove(key);
  return true;
}

bool HoldTable::drop_all() {
  const bool any = !holds_.empty();
  while (!holds_.empty()) drop(holds_.begin()->first);
  return any;
}

bool HoldTable::expire(Instant now) {
  bool any = false;
  while (const auto key = leases_.pop_due(now)) any |= drop(*key);
  return any;
}

HoldTable::Allocated HoldTable::allocate_within(Steps steps, peer::BookingRequest& request,
                                                const std::vector<BookingKey>& may_displace, Instant now) {
  std::optional<Allocated> allocated;
  calendar_.budget().finishes(steps, [&] { allocated = allocate(request, may_displace, now); });
  return allocated ? *std::move(allocated) : too_costly_obstacle();
}

// Matches the request as if the bookings that it replaces were gone, and adds the result to the calendar,
// where it overlaps those bookings until the commit. Returns the bookings in `may_displace` that must go too.
// Nothing is added until every search has finished.
HoldTable::Allocated HoldTable::allocate(peer::BookingRequest& request,
                                         const std::vector<BookingKey>& may_displace, Instant now) {
  for (Demand& demand : request.demands) demand.as_if_granted = false;
  if (auto obstacle = probes_.check_feasible(request.user, request.demands)) return *std::move(obstacle);
  if (auto closed = probes_.find_closed_partition(request.user, request.demands).closed)
    return peer::Obstacle{ReasonCode::drained, *closed};
  std::vector<Size> charges;
  charges.reserve(request.demands.size());
  for (const Demand& demand : request.demands) charges.push_back(calendar_.matcher().charge(demand).most);
  if (settings_.guarantee == Guarantee::estimated) {
    for (std::size_t part = 0; part < request.demands.size(); ++part) {
      calendar_.add(request.key, part,
                    {.interval = request.demands[part].interval_at(request.start), .charge = charges[part]});
    }
    return std::vector<BookingKey>{};
  }

  const Time from = request.kept_from.value_or(request.start);
  if (from + calendar_memory <= now) return peer::Obstacle{ReasonCode::late, "its start has passed"};
  if (request.start > probes_.last_start_allowed(now) + Seconds{1}) {
    return peer::Obstacle{ReasonCode::site_limit, "its start is beyond the site's limit on lead-time"};
  }
  const auto demands = with_early_start(request.demands, request.start - from);
  BookingCalendar::ScopedRemoval removal(calendar_, request.replaces);
  removal.leave_epilogs(now);
  auto match = probes_.match_at(demands, from);

  std::vector<BookingKey> displaced;
  if (!match && !may_displace.empty()) {
    std::vector<peer::VictimCandidate> candidates;
    candidates.reserve(may_displace.size());
    for (const BookingKey key : may_displace) candidates.push_back({key});
    displaced = choose_victims(calendar_, probes_, demands, from, candidates).value_or(displaced);
    for (const BookingKey key : displaced) removal.remove(key);
    match = probes_.match_at(demands, from);
  }
  if (!match) return probes_.obstacle_at(demands, from, never);

  for (std::size_t part = 0; part < demands.size(); ++part) {
    invariant(
        calendar_.matcher().is_free(match->allocations[part], demands[part].interval_at(from)),
        "no resource is booked twice: a hold takes only what is free, or what it replaces or displaces");
    if (settings_.granted)
      request.demands[part].request.reservation =
          reservation_around(demands[part], match->allocations[part], from);
  }
  for (std::size_t part = 0; part < demands.size(); ++part) {
    calendar_.add(request.key, part,
                  {std::move(match->allocations[part]), demands[part].interval_at(from), charges[part],
                   demands[part].shares_nodes});
  }
  return displaced;
}

std::string HoldTable::reservation_around(const Demand& demand, const Allocation& nodes, Time start) const {
  const auto found = std::ranges::find_if(*demand.reservations, [&](const std::string& name) {
    return !calendar_.granted().find_misfit(name, nodes, demand.interval_at(start));
  });
  invariant(found != demand.reservations->end(), "a hold lies within a reservation that its user may use");
  return *found;
}

Booking HoldTable::make_booking(peer::Commit commit) const {
  peer::BookingRequest& request = commit.request;
  auto spec = std::make_shared<BookingSpec>(BookingSpec{request.key,
                                                        std::move(commit.job_name),
                                                        request.user,
                                                        settings_.accounts.at(request.user),
                                                        {},
                                                        commit.grace});
  spec->run = commit.run;
  if (commit.idle_limit)
    spec->idle_limit = std::min(*commit.idle_limit, probes_.longest_idle(request.user, request.demands));
  Booking booking;
  booking.kept_from = request.kept_from;
  booking.go_timeout = commit.go_timeout;
  booking.replaces = std::move(request.replaces);
  booking.estimated = settings_.guarantee == Guarantee::estimated;

  for (std::size_t index = 0; index < request.demands.size(); ++index) {
    const BookingCalendar::PartEntry& entry = *calendar_.find(request.key, index);
    const Interval interval = request.demands[index].interval_at(request.start);
    Grant grant = entry.allocation ? calendar_.matcher().describe(*entry.allocation) : Grant{};
    booking.parts.push_back(
        {.status = {.hosts = grant.hosts,
                    .address = address_of(settings_, grant.hosts),
                    .size = entry.allocation ? size_of(grant, request.demands[index]) : entry.charge,
                    .end = interval.end,
                    .kept_until = interval.end,
                    .reservation = request.demands[index].request.reservation},
         .charge = entry.charge});
    spec->parts.push_back({std::move(request.parts.at(index)), std::move(request.demands[index]), interval,
                           std::move(grant), std::move(commit.launches.at(index))});
    if (Launch& launch = spec->parts.back().launch; launch.has_own_folder)
      launch.workdir = scratch_of(settings_, spec->account) + '/' + spec->run_of(index).label();
  }
  booking.spec = std::move(spec);
  return booking;
}

}  // namespace tutti::agent

#include "agent/ledger/holds.hpp"

#include <algorithm>
#include <utility>

#include "agent/ledger/bookings.hpp"
#include "agent/ledger/eviction.hpp"

namespace tutti {

peer::Held Holds::take(peer::Hold hold, Instant now) {
  const BookingKey key = hold.terms.key;
  drop(key);
  auto entered = enter(hold.terms, hold.may_displace, now);
  if (auto* obstacle = std::get_if<peer::Obstacle>(&entered)) return {hold.ticket, std::move(obstacle->text)};
  holds_.emplace(key, std::move(hold.terms));
  leases_.set(key, now + hold.lease);
  return {.ticket = hold.ticket, .displaces = std::get<0>(std::move(entered))};
}

std::variant<Booking, peer::Obstacle> Holds::redeem(peer::Commit commit, Instant now) {
  const BookingKey key = commit.terms.key;
  if (diary_.conflict_under(key)) drop(key);
  if (auto hold = holds_.extract(key)) {
    leases_.cancel(key);
    commit.terms.demands = std::move(hold.mapped().demands);
  } else if (auto entered = enter(commit.terms, {}, now); entered.index() == 1) {
    return std::get<peer::Obstacle>(std::move(entered));
  }
  return draw_up(std::move(commit));
}

bool Holds::drop(BookingKey key) {
  if (holds_.erase(key) == 0) return false;
  leases_.cancel(key);
  diary_.strike(key);
  return true;
}

bool Holds::drop_all() {
  const bool any = !holds_.empty();
  while (!holds_.empty()) drop(holds_.begin()->first);
  return any;
}

bool Holds::expire(Instant now) {
  bool any = false;
  while (const auto key = leases_.pop_due(now)) any |= drop(*key);
  return any;
}

// Matches as if what the terms replace were gone, and enters the result beside it. Returns what it displaces.
std::variant<std::vector<BookingKey>, peer::Obstacle> Holds::enter(
    peer::Terms& terms, const std::vector<BookingKey>& may_displace, Instant now) {
  if (auto obstacle = desk_.vet(terms.user, terms.demands)) return *std::move(obstacle);
  if (auto closed = desk_.closure(terms.user, terms.demands).closed)
    return peer::Obstacle{ReasonCode::drained, *closed};
  const auto charge = [&](std::size_t part) { return diary_.matcher().charge(terms.demands[part]).most; };
  if (settings_.guarantee == Guarantee::estimated) {
    for (std::size_t part = 0; part < terms.demands.size(); ++part) {
      diary_.enter(terms.key, part,
                   {.interval = terms.demands[part].interval_at(terms.start), .charge = charge(part)});
    }
    return std::vector<BookingKey>{};
  }

  const Time from = terms.kept_from.value_or(terms.start);
  if (from + calendar_memory <= now) return peer::Obstacle{ReasonCode::late, "its start has passed"};
  if (terms.start > desk_.last_start_allowed(now) + Seconds{1}) {
    return peer::Obstacle{ReasonCode::site_limit, "its start is beyond the site's limit on lead-time"};
  }
  const auto demands = with_early_start(terms.demands, terms.start - from);
  BookingCalendar::Lift lift(diary_, terms.replaces);
  lift.leave_epilogs(now);
  auto match = desk_.match_at(demands, from);

  std::vector<BookingKey> displaced;
  if (!match && !may_displace.empty()) {
    std::vector<peer::Evictable> candidates;
    candidates.reserve(may_displace.size());
    for (const BookingKey key : may_displace) candidates.push_back({key});
    displaced = choose_evictions(diary_, desk_, demands, from, candidates).value_or(displaced);
    for (const BookingKey key : displaced) lift.add(key);
    match = desk_.match_at(demands, from);
  }
  if (!match) return desk_.obstacle_at(demands, from, never);

  for (std::size_t part = 0; part < demands.size(); ++part) {
    diary_.enter(terms.key, part,
                 {std::move(match->allocations[part]), demands[part].interval_at(from), charge(part)});
  }
  return displaced;
}

Booking Holds::draw_up(peer::Commit commit) const {
  peer::Terms& terms = commit.terms;
  auto contract = std::make_shared<Contract>(Contract{terms.key,
                                                      std::move(commit.job_name),
                                                      terms.user,
                                                      settings_.accounts.at(terms.user),
                                                      {},
                                                      commit.grace});
  Booking booking;
  booking.kept_from = terms.kept_from;
  booking.patience = commit.patience;
  booking.replaces = std::move(terms.replaces);
  booking.estimated = settings_.guarantee == Guarantee::estimated;

  for (std::size_t index = 0; index < terms.demands.size(); ++index) {
    const BookingCalendar::Entry& entry = *diary_.find(terms.key, index);
    const Interval interval = terms.demands[index].interval_at(terms.start);
    Grant grant = entry.allocation ? diary_.matcher().describe(*entry.allocation) : Grant{};
    booking.parts.push_back({.status = {.hosts = grant.hosts,
                                        .address = address_of(settings_, grant.hosts),
                                        .size = entry.allocation ? grant.size : entry.charge,
                                        .end = interval.end,
                                        .kept_until = interval.end},
                             .charge = entry.charge});
    contract->parts.push_back({std::move(terms.parts.at(index)), std::move(terms.demands[index]), interval,
                               std::move(grant), std::move(commit.launches.at(index))});
  }
  booking.contract = std::move(contract);
  return booking;
}

}  // namespace tutti

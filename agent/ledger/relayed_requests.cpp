#include "agent/ledger/relayed_requests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/model/error.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

constexpr std::size_t most_drains = 4096;
constexpr std::size_t longest_reason = 1024;

// Whatever the site has not granted counts as its own load.
void add_ungranted(client::Bookings& list, const std::string& cluster, const BookingCalendar& calendar) {
  std::map<Time, std::int64_t> changes{{Time{}, calendar.matcher().graph().size().nodes}, {never, 0}};
  for (const GrantedReservation& reservation : calendar.site().granted) {
    const std::int64_t nodes = std::ssize(parse_idset(reservation.ranks));
    for (const auto [start, end] : reservation.times) {
      changes[start] -= nodes;
      changes[end] += nodes;
    }
  }
  std::int64_t nodes = 0;
  for (auto change = changes.begin(); change->first < never; ++change) {
    nodes += change->second;
    if (nodes > 0) list.load.push_back({cluster, {change->first, std::next(change)->first}, nodes});
  }
}

void add_load(client::Bookings& list, const std::string& cluster, const BookingCalendar& calendar) {
  if (calendar.knows_site() && calendar.settings().granted) return add_ungranted(list, cluster, calendar);
  for (const SiteLoad& load : calendar.site().load) {
    if (!load.down && !load.ranks.empty())
      list.load.push_back({cluster, load.interval, std::ssize(parse_idset(load.ranks))});
  }
  for (const BookingCalendar::Outage& outage : calendar.outages()) {
    list.load.push_back({cluster, outage.interval, calendar.matcher().describe(outage.nodes).size.nodes});
  }
}

}  // namespace

client::Bookings list_bookings(const std::string& cluster, const HoldTable& holds,
                               const BookingTable& bookings, const BookingCalendar& calendar,
                               const client::ListBookings& request) {
  client::Bookings list;
  if (request.with_load) add_load(list, cluster, calendar);
  if (request.only_load) return list;
  for (const auto& [key, booking] : bookings.all()) {
    for (std::size_t index = 0; index < booking.parts.size(); ++index) {
      const PartRecord& part = booking.parts[index];
      if (part.ended()) continue;
      const BookedPart& booked = booking.spec->parts[index];
      const Interval interval{booked.interval.start,
                              std::min(booked.interval.end, part.kill_by.value_or(never))};
      list.bookings.push_back(
          {key.job, booked.name, cluster, part.status.hosts, interval, true, part.status.size});
    }
  }
  for (const auto& [key, request] : holds.all()) {
    for (const auto& [index, entry] : calendar.entries().at(key)) {
      const Grant grant = entry.allocation ? calendar.matcher().describe(*entry.allocation) : Grant{};
      list.bookings.push_back({key.job, request.parts.at(index), cluster, grant.hosts,
                               request.demands[index].interval_at(request.start), false, grant.size});
    }
  }
  return list;
}

client::Done drain(const client::Drain& request, const BookingCalendar& calendar,
                   std::vector<DrainView>& drains, Instant now) {
  const Matcher& matcher = calendar.matcher();
  const Allocation nodes = request.hosts.empty() ? matcher.everything() : matcher.hosts(request.hosts);
  const Interval interval{std::max(request.start.value_or(Time{}), this_second(now)),
                          std::min(request.end.value_or(never), never)};
  if (interval.end <= interval.start)
    throw InputError("the drain would end before it began; give a later --end");
  if (request.reason.size() > longest_reason)
    throw InputError(fmt::format("a reason has at most {} bytes", longest_reason));

  std::erase_if(drains, [&](const DrainView& old) {
    const bool repeated = old.hosts == request.hosts && old.interval.end == interval.end &&
                          std::max(old.interval.start, this_second(now)) == interval.start;
    return !request.dry_run && (repeated || old.interval.end <= now);
  });
  if (drains.size() >= most_drains)
    throw InputError(fmt::format("a cluster has at most {} drains", most_drains));
  if (!request.dry_run) drains.push_back({request.hosts, interval, request.reason});

  std::set<JobId> affected;
  for (const auto& [key, parts] : calendar.entries()) {
    for (const auto& [index, entry] : parts) {
      if (entry.allocation && entry.interval.overlaps(interval) &&
          matcher.overlap(nodes, *entry.allocation)) {
        affected.insert(key.job);
      }
    }
  }
  return {fmt::format("{} {}", request.dry_run ? "would drain" : "drained", matcher.describe(nodes).hosts),
          {affected.begin(), affected.end()}};
}

client::Done resume(const client::Resume& request, const BookingCalendar& calendar,
                    std::vector<DrainView>& drains) {
  const Matcher& matcher = calendar.matcher();
  if (request.hosts.empty()) {
    drains.clear();
    return {"resumed " + matcher.graph().hosts()};
  }
  const std::string hosts = matcher.describe(matcher.hosts(request.hosts)).hosts;
  const auto names = expand_hostlist(hosts);
  const std::set<std::string> resumed(names.begin(), names.end());
  std::vector<DrainView> remaining;
  for (const DrainView& drain : drains) {
    auto drained = expand_hostlist(drain.hosts.empty() ? matcher.graph().hosts() : drain.hosts);
    std::erase_if(drained, [&](const std::string& host) { return resumed.contains(host); });
    if (!drained.empty()) remaining.push_back({to_hostlist(drained), drain.interval, drain.reason});
  }
  drains = std::move(remaining);
  return {"resumed " + hosts};
}

}  // namespace tutti::agent

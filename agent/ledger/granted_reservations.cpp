#include "agent/ledger/granted_reservations.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/idset.hpp"
#include "core/model/window.hpp"

namespace tutti::agent {
namespace {

std::optional<Allocation> nodes_other_than(const std::string& ranks, const Matcher& matcher) {
  const std::vector<std::int64_t> inside = parse_idset(ranks);
  std::vector<std::int64_t> outside;
  for (const auto& node : matcher.graph().topology().nodes) {
    if (!std::ranges::binary_search(inside, node.rank)) outside.push_back(node.rank);
  }
  return outside.empty() ? std::nullopt : std::optional{matcher.ranks(to_idset(outside))};
}

}  // namespace

GrantedReservations::GrantedReservations(const SiteView& site, const Matcher& matcher, Seconds before,
                                         Seconds after)
    : matcher_(&matcher), margin_(std::max(before + site.opening_delay, after)) {
  for (const GrantedReservation& reservation : site.granted) {
    Entry& entry = by_name_[reservation.name];
    entry.other_nodes = nodes_other_than(reservation.ranks, matcher);
    // Slurm moves the start of an open reservation to the present whenever the site changes it.
    for (bool is_open = reservation.is_open; const auto [start, end] : reservation.times) {
      const Time until = end < never ? end - after : never;
      entry.covered.push_back({is_open ? Time{} : start + before, until});
      entry.offered.push_back({is_open ? Time{} : start + before + site.opening_delay, until});
      is_open = false;
    }
  }
}

std::vector<Interval> GrantedReservations::starts_for(std::span<const Demand> demands) const {
  std::vector<Interval> common{Interval{}};
  for (const Demand& demand : demands) {
    std::vector<Interval> starts;
    for (const auto [start, end] : by_name_.at(demand.request.reservation).offered) {
      const Interval allowed{start - demand.offset, after(end, Seconds{1} - demand.offset - demand.length)};
      if (allowed.start < allowed.end) starts.push_back(allowed);
    }
    matcher_->budget().spend(10 * std::ssize(starts));
    common = intersect(common, starts, Seconds{1});
  }
  return common;
}

std::optional<std::string> GrantedReservations::find_misfit(const std::string& name, const Allocation& nodes,
                                                            Interval interval) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return "the site has ended or withdrawn the reservation " + name;
  const Entry& entry = found->second;
  if (entry.other_nodes && matcher_->overlap(*entry.other_nodes, nodes))
    return fmt::format("the reservation {} no longer has all of {}", name, matcher_->hostlist(nodes));
  const auto covers = [&](Interval time) { return time.start <= interval.start && interval.end <= time.end; };
  if (std::ranges::any_of(entry.covered, covers)) return std::nullopt;
  return fmt::format("the reservation {} does not cover {} to {}", name, to_text(interval.start),
                     to_text(interval.end));
}

Time GrantedReservations::next_opening(Time time) const {
  Time next = never;
  for (const auto& [name, entry] : by_name_) {
    const auto later = std::ranges::upper_bound(entry.offered, time, {}, &Interval::start);
    if (later != entry.offered.end()) next = std::min(next, later->start);
  }
  return next;
}

std::string describe(const GrantedReservation& reservation) {
  const Interval next = reservation.times.front();
  const std::size_t nodes = parse_idset(reservation.ranks).size();
  return fmt::format("{} has {} node{} from {} for {}{}", reservation.name, nodes, nodes == 1 ? "" : "s",
                     to_text(next.start), to_text(next.length()),
                     reservation.times.size() > 1 ? " and repeats" : "");
}

}  // namespace tutti::agent

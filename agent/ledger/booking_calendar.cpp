#include "agent/ledger/booking_calendar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/hostlist.hpp"

namespace tutti::agent {
namespace {

Interval padded(Interval interval, Seconds margin) {
  return {std::max(interval.start - margin, Time{}), after(interval.end, margin)};
}

// A drain outlives changes to the cluster, so some of its hosts may be gone.
std::vector<Allocation> surviving_hosts(const Matcher& matcher, const std::string& hostlist) {
  try {
    return {hostlist.empty() ? matcher.everything() : matcher.hosts(hostlist)};
  } catch (const InputError&) {
    const auto present = expand_hostlist(matcher.graph().hosts());
    std::vector<Allocation> surviving;
    for (const auto& host : expand_hostlist(hostlist)) {
      if (std::ranges::find(present, host) != present.end()) surviving.push_back(matcher.hosts(host));
    }
    return surviving;
  }
}

}  // namespace

BookingCalendar::Lift::Lift(BookingCalendar& diary, std::span<const BookingKey> keys) : diary_(diary) {
  for (const BookingKey key : keys) add(key);
}

BookingCalendar::Lift::~Lift() {
  for (const Occupancy& epilog : epilogs_) diary_.matcher_->vacate(epilog);
  while (!lifted_.empty()) put_back(lifted_.begin()->first);
}

void BookingCalendar::Lift::add(BookingKey key) {
  const auto found = diary_.entries_.find(key);
  if (found == diary_.entries_.end() || !lifted_.emplace(key, &found->second).second) return;
  for (auto& [part, entry] : found->second) diary_.vacate(entry);
}

void BookingCalendar::Lift::put_back(BookingKey key) {
  const auto lifted = lifted_.extract(key);
  if (!lifted) return;
  for (auto& [part, entry] : *lifted.mapped()) diary_.occupy(entry);
}

void BookingCalendar::Lift::leave_epilogs(Instant now) {
  if (diary_.site_.epilog == Seconds{0}) return;
  for (const auto& [key, entries] : lifted_) {
    for (const auto& [part, entry] : *entries) {
      const Time start = entry.interval.start;
      if (entry.allocation && now >= start - diary_.settings_.margin && now < start)
        epilogs_.push_back(diary_.matcher_->occupy(entry.reserved(), diary_.epilog_from(next_second(now))));
    }
  }
}

const BookingCalendar::Entry* BookingCalendar::find(BookingKey key, std::size_t part) const {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return nullptr;
  const auto entry = booking->second.find(part);
  return entry == booking->second.end() ? nullptr : &entry->second;
}

SiteMatcher BookingCalendar::site_matcher(std::span<const Demand> demands) const {
  return {*matcher_, site_, settings_.margin, demands};
}

Seconds BookingCalendar::spacing() const {
  return 2 * settings_.margin + settings_.overhang + extra_grace_ + site_.extra_spacing;
}

void BookingCalendar::set_grace(Seconds grace) {
  const Seconds extra = std::max(grace - settings_.included_grace, Seconds{0});
  if (std::exchange(extra_grace_, extra) == extra || !knows_site()) return;
  redraw_entries();
  redraw_blocks();
}

void BookingCalendar::set_site(SiteView view, std::span<const DrainView> drains) {
  if (view.graph != site_.graph) {
    matcher_.emplace(view.graph, settings_.policy);
    entries_.clear();
    blocks_.clear();
    given_back_.clear();
    booked_nodes_ = {};
  }
  const Seconds old_spacing = spacing();
  site_ = std::move(view);
  drains_.assign(drains.begin(), drains.end());
  if (spacing() != old_spacing) redraw_entries();
  redraw_blocks();
}

void BookingCalendar::redraw_entries() {
  for (auto& [key, parts] : entries_) {
    for (auto& [part, entry] : parts) {
      vacate(entry);
      occupy(entry);
    }
  }
}

void BookingCalendar::redraw_blocks() {
  for (const auto& [end, occupancy] : std::exchange(blocks_, {})) matcher_->vacate(occupancy);
  outages_.clear();
  displacing_.clear();
  for (const SiteLoad& load : site_.load) block_load(load);
  for (const auto& [time, nodes] : given_back_) block(nodes, epilog_from(time));
  for (const DrainView& drain : drains_) {
    const auto why = fmt::format("{} is drained{}{}", drain.hosts.empty() ? "every node" : drain.hosts,
                                 drain.reason.empty() ? "" : ": ", drain.reason);
    for (Allocation& nodes : surviving_hosts(*matcher_, drain.hosts)) {
      block(nodes, drain.interval);
      outages_.push_back({std::move(nodes), drain.interval, why});
    }
  }
}

void BookingCalendar::block_load(const SiteLoad& load) {
  Allocation nodes = matcher_->ranks(load.ranks);
  const Interval taken =
      padded({load.interval.start - settings_.overhang - extra_grace_, load.interval.end}, settings_.margin);
  block(nodes, {taken.start, after(taken.end, load.cleanup)});
  if (load.down) {
    auto why = fmt::format("the site has {} down{}{}", matcher_->hostlist(nodes),
                           load.why.empty() ? "" : ": ", load.why);
    outages_.push_back({std::move(nodes), load.interval, std::move(why)});
  } else if (load.displaces) {
    displacing_.push_back({std::move(nodes), taken, load.why});
  }
}

Interval BookingCalendar::epilog_from(Time from) const {
  return {from, from + site_.epilog + settings_.margin};
}

void BookingCalendar::enter(BookingKey key, std::size_t part, Entry entry) {
  strike(key, part);
  if (settings_.whole_nodes && entry.allocation && !entry.allocation->slices.empty())
    entry.nodes = matcher_->ranks(matcher_->describe(*entry.allocation).ranks);
  occupy(entries_[key][part] = std::move(entry));
}

void BookingCalendar::set_end(BookingKey key, std::size_t part, Time end) {
  if (find(key, part) == nullptr) return;
  Entry& entry = entries_[key][part];
  vacate(entry);
  entry.interval.end = end;
  occupy(entry);
}

void BookingCalendar::strike(BookingKey key, std::size_t part) {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return;
  if (auto struck = booking->second.extract(part)) vacate(struck.mapped());
  if (booking->second.empty()) entries_.erase(booking);
}

void BookingCalendar::strike(BookingKey key) {
  if (auto struck = entries_.extract(key)) {
    for (auto& [part, entry] : struck.mapped()) vacate(entry);
  }
}

void BookingCalendar::strike_after_epilog(BookingKey key, std::size_t part, Time now) {
  const Entry* entry = find(key, part);
  if (entry != nullptr && entry->allocation && site_.epilog > Seconds{0})
    block(given_back_.emplace(now, entry->reserved())->second, epilog_from(now));
  strike(key, part);
}

bool BookingCalendar::could_keep(BookingKey key, std::size_t part, Time end) {
  const Entry* entry = find(key, part);
  if (entry == nullptr || !entry->allocation) return false;
  if (end <= entry->interval.end) return true;
  const Interval added{entry->interval.end, end};
  // The job's own parts need no spacing, and may share a node.
  for (const auto& [index, other] : entries_.at(key)) {
    if (other.allocation && other.interval.overlaps(added) &&
        matcher_->overlap(*other.allocation, *entry->allocation)) {
      return false;
    }
  }
  const Lift lift(*this, std::array{key});
  return matcher_->is_free(entry->reserved(), added);
}

std::optional<std::string> BookingCalendar::conflict_under(BookingKey key) const {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return std::nullopt;
  const auto hits = [&](const Outage& outage) {
    return std::ranges::any_of(booking->second, [&](const auto& part) {
      const Entry& entry = part.second;
      return entry.allocation && outage.interval.overlaps(entry.interval) &&
             matcher_->overlap(outage.nodes, *entry.allocation);
    });
  };
  if (const auto outage = std::ranges::find_if(outages_, hits); outage != outages_.end()) return outage->why;
  const auto load = std::ranges::find_if(displacing_, hits);
  if (load == displacing_.end()) return std::nullopt;
  return fmt::format("the site has taken {} for {}", matcher_->hostlist(load->nodes), load->why);
}

std::optional<BookingKey> BookingCalendar::clearing_at(Time time, const Demand& demand) const {
  for (const auto& [key, parts] : entries_) {
    for (const auto& [part, entry] : parts) {
      if (entry.occupancy && after(entry.interval.end, spacing()) == time &&
          matcher_->could_use(demand, entry.reserved())) {
        return key;
      }
    }
  }
  return std::nullopt;
}

Time BookingCalendar::next_relief(Time time) const {
  const auto next = blocks_.upper_bound(time);
  return next == blocks_.end() ? never : next->first;
}

void BookingCalendar::forget_before(Time time) {
  if (matcher_) matcher_->forget_before(time);
  given_back_.erase(given_back_.begin(), given_back_.lower_bound(time - site_.epilog));
}

// Requests are matched without a margin, so each entry carries one on both sides.
void BookingCalendar::occupy(Entry& entry) {
  booked_nodes_.add(entry.interval, entry.charge.nodes);
  if (entry.allocation)
    entry.occupancy = matcher_->occupy(entry.reserved(), padded(entry.interval, spacing()));
}

void BookingCalendar::vacate(Entry& entry) {
  booked_nodes_.add(entry.interval, -entry.charge.nodes);
  if (const auto occupancy = std::exchange(entry.occupancy, std::nullopt)) matcher_->vacate(*occupancy);
}

void BookingCalendar::block(const Allocation& nodes, Interval interval) {
  if (interval.start < interval.end) blocks_.emplace(interval.end, matcher_->occupy(nodes, interval));
}

}  // namespace tutti::agent

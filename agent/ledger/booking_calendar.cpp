#include "agent/ledger/booking_calendar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "agent/ledger/partial_load.hpp"

namespace tutti::agent {

BookingCalendar::ScopedRemoval::ScopedRemoval(BookingCalendar& calendar, std::span<const BookingKey> keys)
    : calendar_(calendar) {
  for (const BookingKey key : keys) remove(key);
}

BookingCalendar::ScopedRemoval::~ScopedRemoval() {
  for (const Occupancy& block : blocks_) calendar_.matcher_->vacate(block);
  while (!removed_.empty()) put_back(removed_.begin()->first);
}

void BookingCalendar::ScopedRemoval::remove(BookingKey key) {
  const auto found = calendar_.entries_.find(key);
  if (found == calendar_.entries_.end() || !removed_.emplace(key, &found->second).second) return;
  for (auto& [part, entry] : found->second) calendar_.vacate(entry);
}

void BookingCalendar::ScopedRemoval::put_back(BookingKey key) {
  const auto removed = removed_.extract(key);
  if (!removed) return;
  for (auto& [part, entry] : *removed.mapped()) calendar_.occupy(entry);
}

void BookingCalendar::ScopedRemoval::leave_epilogs(Instant now) {
  if (calendar_.site_.epilog == Seconds{0}) return;
  for (const auto& [key, entries] : removed_) {
    for (const auto& [part, entry] : *entries) {
      const Time start = entry.interval.start;
      const bool has_begun = entry.has_go && now >= start;
      if (entry.allocation && now >= start - calendar_.settings_.margin && !has_begun)
        blocks_.push_back(
            calendar_.matcher_->occupy(entry.reserved(), calendar_.epilog_from(next_second(now))));
    }
  }
}

void BookingCalendar::ScopedRemoval::block_granted() {
  // What is asked for has margins, and is rounded to minutes.
  const Seconds margin = calendar_.granted_.margin() + std::chrono::minutes{1};
  for (const GrantedReservation& reservation : calendar_.site_.granted) {
    const Allocation nodes = calendar_.matcher_->ranks(reservation.ranks);
    for (const Interval time : reservation.times)
      blocks_.push_back(calendar_.matcher_->occupy(nodes, padded(time, margin)));
  }
}

const BookingCalendar::PartEntry* BookingCalendar::find(BookingKey key, std::size_t part) const {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return nullptr;
  const auto entry = booking->second.find(part);
  return entry == booking->second.end() ? nullptr : &entry->second;
}

SiteMatcher BookingCalendar::site_matcher(std::span<const Demand> demands) const {
  return {*matcher_, site_, granted_, settings_.margin, demands};
}

Steps BookingCalendar::steps_for_a_search() const {
  constexpr std::int64_t nodes_that_double_it = 100'000;
  const std::int64_t nodes = knows_site() ? matcher_->graph().size().nodes : 0;
  return settings_.search_steps + settings_.search_steps * nodes / nodes_that_double_it;
}

Seconds BookingCalendar::spacing() const {
  return 2 * settings_.margin + settings_.overhang + extra_grace_ + site_.extra_spacing;
}

void BookingCalendar::set_grace(Seconds grace) {
  const Seconds extra = std::max(grace - settings_.included_grace, Seconds{0});
  if (std::exchange(extra_grace_, extra) == extra || !knows_site()) return;
  rebuild_entries();
  rebuild_blocks();
}

void BookingCalendar::set_site(SiteView view, std::span<const DrainView> drains) {
  if (view.graph != site_.graph) {
    matcher_.emplace(view.graph, settings_.policy, budget_);
    entries_.clear();
    blocks_.clear();
    epilog_nodes_.clear();
    booked_nodes_ = {};
  }
  const Seconds old_spacing = spacing();
  site_ = std::move(view);
  drains_.assign(drains.begin(), drains.end());
  if (spacing() != old_spacing) rebuild_entries();
  rebuild_blocks();
}

void BookingCalendar::rebuild_entries() {
  for (auto& [key, parts] : entries_) {
    for (auto& [part, entry] : parts) {
      vacate(entry);
      occupy(entry);
    }
  }
}

void BookingCalendar::rebuild_blocks() {
  for (const auto& [end, occupancy] : std::exchange(blocks_, {})) matcher_->vacate(occupancy);
  outages_.clear();
  displacing_.clear();
  granted_ = {site_, *matcher_, settings_.margin, settings_.margin + settings_.overhang + extra_grace_};
  for (const SiteLoad& load : site_.load) block_load(load);
  block_partial_loads();
  for (const auto& [time, nodes] : epilog_nodes_) block(nodes, epilog_from(time));
  for (const DrainView& drain : drains_) {
    const auto why = fmt::format("{} is drained{}{}", drain.hosts.empty() ? "every node" : drain.hosts,
                                 drain.reason.empty() ? "" : ": ", drain.reason);
    // A drain outlives changes to the cluster, so some of its hosts may be gone.
    Allocation nodes = drain.hosts.empty() ? matcher_->everything() : matcher_->known_hosts(drain.hosts);
    if (nodes.empty()) continue;
    block(nodes, drain.interval);
    outages_.push_back({std::move(nodes), drain.interval, why});
  }
}

Interval BookingCalendar::taken_by(const SiteLoad& load) const {
  return padded({load.interval.start - settings_.overhang - extra_grace_, load.interval.end},
                settings_.margin);
}

void BookingCalendar::block_partial_loads() {
  std::vector<PartialLoad> loads;
  for (const SiteLoad& load : site_.load) {
    if (load.use) loads.push_back({&load, taken_by(load)});
  }
  if (loads.empty()) return;
  std::vector<BookedSlices> booked;
  for (const auto& [key, parts] : entries_) {
    for (const auto& [part, entry] : parts) {
      if (entry.allocation) booked.push_back({entry.reserved().slices, entry.interval});
    }
  }
  PlacedLoads placed = place_partial_loads(matcher_->graph(), loads, booked);
  for (const auto& [allocation, interval] : placed.blocks) block(allocation, interval);
  for (auto& [allocation, interval, load] : placed.overbooked)
    displacing_.push_back({std::move(allocation), interval, load->why});
}

void BookingCalendar::block_load(const SiteLoad& load) {
  if (load.ranks.empty()) return;
  Allocation nodes = matcher_->ranks(load.ranks);
  const Interval taken = taken_by(load);
  if (!load.use) block(nodes, {taken.start, after(taken.end, load.cleanup)});
  if (load.down) {
    auto why = fmt::format("the site has {} down{}{}", matcher_->hostlist(nodes),
                           load.why.empty() ? "" : ": ", load.why);
    outages_.push_back({std::move(nodes), load.interval, std::move(why)});
  } else if (load.displaces) {
    displacing_.push_back({std::move(nodes), taken, load.why, load.use.has_value()});
  }
}

Interval BookingCalendar::epilog_from(Time from) const {
  return {from, from + site_.epilog + settings_.margin};
}

void BookingCalendar::add(BookingKey key, std::size_t part, PartEntry entry) {
  remove(key, part);
  const bool shares_nodes = entry.shares_nodes.value_or(!settings_.whole_nodes);
  if (!shares_nodes && entry.allocation && !entry.allocation->slices.empty())
    entry.nodes = matcher_->with_whole_nodes(*entry.allocation);
  occupy(entries_[key][part] = std::move(entry));
}

void BookingCalendar::note_go(BookingKey key, std::size_t part) {
  if (find(key, part) != nullptr) entries_[key][part].has_go = true;
}

void BookingCalendar::set_end(BookingKey key, std::size_t part, Time end) {
  if (find(key, part) == nullptr) return;
  PartEntry& entry = entries_[key][part];
  vacate(entry);
  entry.interval.end = end;
  occupy(entry);
}

void BookingCalendar::remove(BookingKey key, std::size_t part) {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return;
  if (auto removed = booking->second.extract(part)) vacate(removed.mapped());
  if (booking->second.empty()) entries_.erase(booking);
}

void BookingCalendar::remove(BookingKey key) {
  if (auto removed = entries_.extract(key)) {
    for (auto& [part, entry] : removed.mapped()) vacate(entry);
  }
}

void BookingCalendar::remove_leaving_epilog(BookingKey key, std::size_t part, Time now) {
  const PartEntry* entry = find(key, part);
  if (entry != nullptr && entry->allocation && site_.epilog > Seconds{0})
    block(epilog_nodes_.emplace(now, entry->reserved())->second, epilog_from(now));
  remove(key, part);
}

bool BookingCalendar::can_extend(BookingKey key, std::size_t part, Time end) {
  const PartEntry* entry = find(key, part);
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
  const ScopedRemoval removal(*this, std::array{key});
  return matcher_->is_free(entry->reserved(), added);
}

std::optional<std::string> BookingCalendar::find_conflict(BookingKey key) const {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return std::nullopt;
  const auto hits = [&](const Outage& outage) {
    return std::ranges::any_of(booking->second, [&](const auto& part) {
      const PartEntry& entry = part.second;
      if (outage.spares_sharers && entry.allocation && entry.reserved().whole.empty()) return false;
      return entry.allocation && outage.interval.overlaps(entry.interval) &&
             matcher_->overlap(outage.nodes, *entry.allocation);
    });
  };
  if (const auto outage = std::ranges::find_if(outages_, hits); outage != outages_.end()) return outage->why;
  const auto load = std::ranges::find_if(displacing_, hits);
  if (load == displacing_.end()) return std::nullopt;
  const std::string hosts = matcher_->hostlist(load->nodes);
  return fmt::format("the site has taken {} for {}", hosts.empty() ? "a licence" : hosts, load->why);
}

std::optional<BookingKey> BookingCalendar::booking_cleared_at(Time time, const Demand& demand) const {
  const auto is_usable = matcher_->usable_by(demand);
  for (const auto& [key, parts] : entries_) {
    budget_->spend(2 * std::ssize(parts) * steps_to_look_up);
    for (const auto& [part, entry] : parts) {
      if (entry.occupancy && after(entry.interval.end, spacing()) == time && is_usable(entry.reserved())) {
        return key;
      }
    }
  }
  return std::nullopt;
}

Time BookingCalendar::next_block_end(Time time) const {
  const auto next = blocks_.upper_bound(time);
  return std::min(next == blocks_.end() ? never : next->first, granted_.next_opening(time));
}

void BookingCalendar::forget_before(Time time) {
  if (matcher_) matcher_->forget_before(time);
  epilog_nodes_.erase(epilog_nodes_.begin(), epilog_nodes_.lower_bound(time - site_.epilog));
}

// Demands are matched without any spacing, so each entry is padded with the whole spacing on both sides.
void BookingCalendar::occupy(PartEntry& entry) {
  booked_nodes_.add(entry.interval, entry.charge.nodes);
  if (entry.allocation)
    entry.occupancy = matcher_->occupy(entry.reserved(), padded(entry.interval, spacing()));
}

void BookingCalendar::vacate(PartEntry& entry) {
  booked_nodes_.add(entry.interval, -entry.charge.nodes);
  if (const auto occupancy = std::exchange(entry.occupancy, std::nullopt)) matcher_->vacate(*occupancy);
}

void BookingCalendar::block(const Allocation& nodes, Interval interval) {
  if (interval.start < interval.end) blocks_.emplace(interval.end, matcher_->occupy(nodes, interval));
}

}  // namespace tutti::agent

#include "core/ledger/diary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/hostlist.hpp"

namespace tutti {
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

Diary::Lift::Lift(Diary& diary, std::span<const BookingKey> keys) : diary_(diary) {
  for (const BookingKey key : keys) add(key);
}

Diary::Lift::~Lift() {
  while (!lifted_.empty()) put_back(lifted_.begin()->first);
}

void Diary::Lift::add(BookingKey key) {
  const auto found = diary_.entries_.find(key);
  if (found == diary_.entries_.end() || !lifted_.emplace(key, &found->second).second) return;
  for (auto& [part, entry] : found->second) diary_.vacate(entry);
}

void Diary::Lift::put_back(BookingKey key) {
  const auto lifted = lifted_.extract(key);
  if (!lifted) return;
  for (auto& [part, entry] : *lifted.mapped()) diary_.occupy(entry);
}

const Diary::Entry* Diary::find(BookingKey key, std::size_t part) const {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return nullptr;
  const auto entry = booking->second.find(part);
  return entry == booking->second.end() ? nullptr : &entry->second;
}

void Diary::set_site(SiteView view, std::span<const DrainView> drains) {
  if (view.graph != site_.graph) {
    matcher_.emplace(view.graph, policy_);
    entries_.clear();
    booked_nodes_ = {};
  } else {
    for (const auto& [end, occupancy] : blocks_) matcher_->vacate(occupancy);
  }
  blocks_.clear();
  outages_.clear();
  site_ = std::move(view);

  for (const SiteLoad& load : site_.load) {
    Allocation nodes = matcher_->ranks(load.ranks);
    block(nodes, padded({load.interval.start - overhang_, load.interval.end}, margin_));
    if (!load.down) continue;
    auto why = fmt::format("the site has {} down{}{}", matcher_->describe(nodes).hosts,
                           load.why.empty() ? "" : ": ", load.why);
    outages_.push_back({std::move(nodes), load.interval, std::move(why)});
  }
  for (const DrainView& drain : drains) {
    const auto why = fmt::format("{} is drained{}{}", drain.hosts.empty() ? "every node" : drain.hosts,
                                 drain.reason.empty() ? "" : ": ", drain.reason);
    for (Allocation& nodes : surviving_hosts(*matcher_, drain.hosts)) {
      block(nodes, drain.interval);
      outages_.push_back({std::move(nodes), drain.interval, why});
    }
  }
}

void Diary::enter(BookingKey key, std::size_t part, Entry entry) {
  strike(key, part);
  occupy(entries_[key][part] = std::move(entry));
}

void Diary::set_end(BookingKey key, std::size_t part, Time end) {
  if (find(key, part) == nullptr) return;
  Entry& entry = entries_[key][part];
  vacate(entry);
  entry.interval.end = end;
  occupy(entry);
}

void Diary::strike(BookingKey key, std::size_t part) {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return;
  if (auto struck = booking->second.extract(part)) vacate(struck.mapped());
  if (booking->second.empty()) entries_.erase(booking);
}

void Diary::strike(BookingKey key) {
  if (auto struck = entries_.extract(key)) {
    for (auto& [part, entry] : struck.mapped()) vacate(entry);
  }
}

bool Diary::could_keep(BookingKey key, std::size_t part, Time end) {
  if (find(key, part) == nullptr) return false;
  Entry& entry = entries_[key][part];
  if (!entry.allocation) return false;
  if (end <= entry.interval.end) return true;
  vacate(entry);
  const bool free = matcher_->is_free(*entry.allocation, {entry.interval.end, end});
  occupy(entry);
  return free;
}

const Diary::Outage* Diary::outage_under(BookingKey key) const {
  const auto booking = entries_.find(key);
  if (booking == entries_.end()) return nullptr;
  for (const Outage& outage : outages_) {
    for (const auto& [part, entry] : booking->second) {
      if (entry.allocation && outage.interval.overlaps(entry.interval) &&
          matcher_->overlap(outage.nodes, *entry.allocation)) {
        return &outage;
      }
    }
  }
  return nullptr;
}

std::optional<BookingKey> Diary::clearing_at(Time time, const Demand& demand) const {
  for (const auto& [key, parts] : entries_) {
    for (const auto& [part, entry] : parts) {
      if (entry.occupancy && after(entry.interval.end, 2 * margin_ + overhang_) == time &&
          matcher_->could_use(demand, *entry.allocation)) {
        return key;
      }
    }
  }
  return std::nullopt;
}

Time Diary::next_relief(Time time) const {
  const auto next = blocks_.upper_bound(time);
  return next == blocks_.end() ? never : next->first;
}

void Diary::forget_before(Time time) {
  if (matcher_) matcher_->forget_before(time);
}

// Requests are matched without a margin, so each entry carries one on both sides.
void Diary::occupy(Entry& entry) {
  booked_nodes_.add(entry.interval, entry.charge.nodes);
  if (entry.allocation)
    entry.occupancy = matcher_->occupy(*entry.allocation, padded(entry.interval, 2 * margin_ + overhang_));
}

void Diary::vacate(Entry& entry) {
  booked_nodes_.add(entry.interval, -entry.charge.nodes);
  if (const auto occupancy = std::exchange(entry.occupancy, std::nullopt)) matcher_->vacate(*occupancy);
}

void Diary::block(const Allocation& nodes, Interval interval) {
  if (interval.start < interval.end) blocks_.emplace(interval.end, matcher_->occupy(nodes, interval));
}

}  // namespace tutti

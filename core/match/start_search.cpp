#include "core/match/start_search.hpp"

#include <algorithm>
#include <vector>

namespace tutti::match {
namespace {

// Follows the calendar's running totals forwards in time, for the demands that share one interval.
class Headroom {
 public:
  Headroom(const Calendar& calendar, const CompiledDemand& demand)
      : demand_(&demand),
        unread_(calendar.changes()),
        later_(calendar.changes()),
        spare_{calendar.graph().size().nodes, calendar.graph().size().cores} {}

  [[nodiscard]] const CompiledDemand& demand() const { return *demand_; }
  void need(const ClusterLoad& load) { spare_ += -load; }

  // Returns the first start from `start` on at which the totals leave room, and go on leaving it until a job
  // that started at `reach` would end; `reach` is the latest start that the same resources must also serve.
  // Neither argument may decrease from one call to the next.
  Time first_with_room(Time start, Time reach) {
    const Seconds offset = demand_->interval.start.time_since_epoch();
    Time end = demand_->at(std::max(start, reach)).end;
    for (; !unread_.empty() && (full() || unread_.front().time < end); unread_ = unread_.subspan(1)) {
      const auto& change = unread_.front();
      if (full() && change.time - offset > start) {
        if (change.time >= never) return never;
        start = change.time - offset;
        end = std::max(end, demand_->at(start).end);
      }
      spare_ += -change.load;
    }
    return full() ? never : start;
  }

  // The next start at which the demand's interval begins just as an entry ends.
  Time next_release(Time start) {
    const Time from = demand_->at(start).start;
    while (!later_.empty() && (later_.front().time <= from || later_.front().ends == 0))
      later_ = later_.subspan(1);
    return later_.empty() || later_.front().time >= never ? never : start + (later_.front().time - from);
  }

 private:
  [[nodiscard]] bool full() const { return spare_.nodes < 0 || spare_.cores < 0; }

  const CompiledDemand* demand_;
  Calendar::LoadChanges unread_;
  Calendar::LoadChanges later_;
  ClusterLoad spare_;
};

class StartSearch {
 public:
  StartSearch(const Calendar& calendar, const DemandSet& set) : calendar_(calendar), set_(set) {
    for (const auto& demand : set.demands()) {
      auto group = std::ranges::find(groups_, demand.interval,
                                     [](const Headroom& each) { return each.demand().interval; });
      if (group == groups_.end()) group = groups_.emplace(group, calendar, demand);
      group->need(demand.compiled->least_load);
    }
  }

  // The first start from `start` on whose resources would also do for a start at `reach`. The search stops
  // at `last`, and then returns the next start that it would have tried.
  Time find(Time start, Time last, Time reach = Time::min()) {
    for (;; start = next_release(start)) {
      start = first_with_room(start, reach);
      if (start > last || fits(start, std::max(start, reach) - start)) return start;
    }
  }

  Time next_release(Time start) {
    Time next = never;
    for (auto& group : groups_) next = std::min(next, group.next_release(start));
    return next;
  }

  // Returns how much later than `start` the job could begin on the same resources, up to `limit`. The caller
  // knows that `slack` is possible.
  [[nodiscard]] Seconds most_slack(Time start, Seconds slack, Seconds limit) const {
    if (slack == limit || fits(start, limit)) return limit;
    // The slack ends where some demand's interval would run into an entry, so only those values are tried.
    for (const auto& group : groups_) {
      const Time end = group.demand().at(start).end;
      if (end >= never) continue;
      const auto allows = [&](const Calendar::LoadChange& change) {
        return change.time < never && change.time - end < limit && fits(start, change.time - end);
      };
      Calendar::LoadChanges changes = calendar_.changes_after(end + slack);
      std::size_t stride = 1;
      for (; stride <= changes.size() && allows(changes[stride - 1]); stride *= 2) {
        slack = changes[stride - 1].time - end;
        changes = changes.subspan(stride);
      }
      changes = changes.first(std::min(stride - 1, changes.size()));
      const auto refused = std::ranges::partition_point(changes, allows);
      if (refused != changes.begin()) slack = refused[-1].time - end;
    }
    return slack;
  }

  [[nodiscard]] bool fits(Time start, Seconds slack) const { return set_.fits({&calendar_, start, slack}); }

 private:
  Time first_with_room(Time start, Time reach) {
    for (std::size_t agreed = 0, turn = 0; agreed < groups_.size() && start < never; ++turn) {
      const Time found = groups_[turn % groups_.size()].first_with_room(start, reach);
      agreed = found == start ? agreed + 1 : 1;
      start = found;
    }
    return start;
  }

  const Calendar& calendar_;
  const DemandSet& set_;
  std::vector<Headroom> groups_;
};

}  // namespace

std::optional<Time> earliest_start(const Calendar& calendar, const DemandSet& set, Time from) {
  from = std::max(from, set.first_start());
  const Time last = set.latest_start();
  if (from > last || !set.fits({})) return std::nullopt;
  const Time start = StartSearch(calendar, set).find(from, last);
  return start <= last ? std::optional(start) : std::nullopt;
}

WindowPage find_windows(const Calendar& calendar, const DemandSet& set, Seconds duration, Interval range,
                        std::size_t limit, Time last_start) {
  Time start = std::max(range.start, set.first_start());
  const Time last =
      range.end < never ? std::min(set.latest_start(), range.end - duration) : set.latest_start();
  if (start > last) return {};
  WindowPage page{.exact = set.exact()};
  if (!set.fits({})) return page;

  const bool bounded = range.end < never || calendar.graph().lifetime().end < never;
  StartSearch search(calendar, set);
  // A window counts only if it admits a later start than the one before it does.
  for (Time reach = start; page.windows.size() < limit; start = search.next_release(start)) {
    start = search.find(start, std::min(last, last_start), reach);
    if (start > std::min(last, last_start)) break;
    // A search that is not exact can succeed with fewer resources to choose from, and yet fail with more. So
    // the window's own start is checked, because match_at must succeed there.
    if (!page.exact && reach > start && !search.fits(start, {})) continue;
    const Seconds all_slack = bounded ? last - start : forever;
    const Seconds slack = search.most_slack(start, std::max(start, reach) - start, all_slack);
    page.windows.push_back({start, after(after(start, duration), slack)});
    if (slack == all_slack || page.windows.back().end >= never) return page;
    reach = start + slack + Seconds{1};
  }
  if (start <= last) page.known_until = start;
  return page;
}

}  // namespace tutti::match

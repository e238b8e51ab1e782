#include "core/match/sweep.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace tutti::match {
namespace {

constexpr Seconds tick{1};

using Changes = std::span<const Calendar::Change>;

Changes changes_after(const Calendar& calendar, Time time) {
  const Changes changes = calendar.changes();
  return {std::ranges::upper_bound(changes, time, {}, &Calendar::Change::time), changes.end()};
}

// Follows the running totals forwards, for the demands that share one stretch.
class Headroom {
 public:
  Headroom(const Calendar& calendar, const PlannedDemand& demand)
      : demand_(&demand),
        unread_(calendar.changes()),
        later_(calendar.changes()),
        spare_{calendar.graph().size().nodes, calendar.graph().size().cores} {}

  [[nodiscard]] const PlannedDemand& demand() const { return *demand_; }
  void need(const Load& load) { spare_ += -load; }

  // The first start from `start` on at which the totals leave room, also for a job started at `reach`.
  // Neither argument may fall from one call to the next.
  Time first_with_room(Time start, Time reach) {
    const Seconds offset = demand_->stretch.start.time_since_epoch();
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

  // The next start at which the stretch begins just as an entry ends.
  Time next_release(Time start) {
    const Time from = demand_->at(start).start;
    while (!later_.empty() && (later_.front().time <= from || later_.front().ends == 0))
      later_ = later_.subspan(1);
    return later_.empty() || later_.front().time >= never ? never : start + (later_.front().time - from);
  }

 private:
  [[nodiscard]] bool full() const { return spare_.nodes < 0 || spare_.cores < 0; }

  const PlannedDemand* demand_;
  Changes unread_;
  Changes later_;
  Load spare_;
};

class Sweep {
 public:
  Sweep(const Calendar& calendar, const DemandSet& set) : calendar_(calendar), set_(set) {
    for (const auto& demand : set.demands()) {
      auto group = std::ranges::find(groups_, demand.stretch,
                                     [](const Headroom& each) { return each.demand().stretch; });
      if (group == groups_.end()) group = groups_.emplace(group, calendar, demand);
      group->need(demand.plan->least_load);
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

  // How much later than `start` the job could begin on the same resources, given that `slack` will do.
  [[nodiscard]] Seconds most_slack(Time start, Seconds slack, Seconds limit) const {
    if (slack == limit || fits(start, limit)) return limit;
    // It ends where some stretch would run into an entry.
    for (const auto& group : groups_) {
      const Time end = group.demand().at(start).end;
      if (end >= never) continue;
      const auto allows = [&](const Calendar::Change& change) {
        return change.time < never && change.time - end < limit && fits(start, change.time - end);
      };
      Changes changes = changes_after(calendar_, end + slack);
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

// The most whole nodes, up to its count, that the last demand can have beside the others.
class NodeCapacity {
 public:
  NodeCapacity(const Calendar& calendar, const DemandSet& set)
      : calendar_(calendar),
        plan_(std::make_shared<Plan>(*set.demands().back().plan)),
        most_(std::min(plan_->terms.front().count.min, plan_->max_nodes)),
        demands_(set.demands().begin(), set.demands().end()) {
    demands_.back().plan = plan_;
  }

  std::int64_t at(Time start) {
    Term& term = plan_->terms.front();
    const Outlook outlook(calendar_, demands_.back().at(start));
    std::int64_t idle = 0;
    for (Index word = 0; word < term.fits.words(); ++word)
      idle += std::popcount(outlook.idle({word, term.fits[word]}));
    std::int64_t high = std::min(idle, most_);
    if (demands_.size() == 1) return high;

    std::int64_t low = 0;
    for (std::int64_t tried = high; low < high; tried = (low + high + 1) / 2) {
      term.count = {tried};
      if (DemandSet(calendar_.graph(), demands_).fits({&calendar_, start})) {
        low = tried;
      } else {
        high = tried - 1;
      }
    }
    return low;
  }

  // What fits changes when a stretch has left an entry behind, or comes to reach one.
  [[nodiscard]] Time next_change(Time start) const {
    Time next = never;
    const auto consider = [&](Time edge, std::int32_t Calendar::Change::* kind) {
      const Changes changes = changes_after(calendar_, edge);
      const auto change = std::ranges::find_if(changes, [kind](const auto& each) { return each.*kind > 0; });
      if (change != changes.end() && change->time < never)
        next = std::min(next, start + (change->time - edge));
    };
    for (const auto& demand : demands_) {
      consider(demand.at(start).start, &Calendar::Change::ends);
      consider(demand.at(start).end - tick, &Calendar::Change::starts);
    }
    return next;
  }

 private:
  const Calendar& calendar_;
  std::shared_ptr<Plan> plan_;
  std::int64_t most_;
  std::vector<PlannedDemand> demands_;
};

}  // namespace

std::optional<Time> earliest_start(const Calendar& calendar, const DemandSet& set, Time from) {
  from = std::max(from, set.first_start());
  const Time last = set.latest_start();
  if (from > last || !set.fits({})) return std::nullopt;
  const Time start = Sweep(calendar, set).find(from, last);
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
  Sweep sweep(calendar, set);
  // A window counts only if it admits a later start than the one before it does.
  for (Time reach = start; page.windows.size() < limit; start = sweep.next_release(start)) {
    start = sweep.find(start, std::min(last, last_start), reach);
    if (start > std::min(last, last_start)) break;
    // A bounded search can succeed with less to choose from, and yet fail with more.
    if (!page.exact && reach > start && !sweep.fits(start, {})) continue;
    const Seconds all_slack = bounded ? last - start : forever;
    const Seconds slack = sweep.most_slack(start, std::max(start, reach) - start, all_slack);
    page.windows.push_back({start, after(after(start, duration), slack)});
    if (slack == all_slack || page.windows.back().end >= never) return page;
    reach = start + slack + tick;
  }
  if (start <= last) page.known_until = start;
  return page;
}

CapacityPage find_capacity(const Calendar& calendar, const DemandSet& set, Time from, std::size_t limit) {
  const Time first = set.first_start();
  const Time last = set.latest_start();
  if (std::max(from, first) > last) return {.steps = {{from, 0}}};
  const auto& terms = set.demands().back().plan->terms;
  if (terms.size() != 1 || !terms.front().is_whole_nodes()) return {.steps = {{from, 0}}};

  NodeCapacity capacity(calendar, set);
  CapacityPage page;
  for (Time start = from; start < never;) {
    const auto nodes = start < first || start > last ? 0 : capacity.at(start);
    if (page.steps.empty() || page.steps.back().nodes != nodes) {
      if (!page.steps.empty() && page.steps.size() >= limit) return {std::move(page.steps), start};
      page.steps.push_back({start, nodes});
    }
    if (start > last) break;
    start = start < first ? first : std::min(capacity.next_change(start), last + tick);
  }
  return page;
}

Vacancy find_vacancy(const Calendar& calendar, Time from) {
  constexpr std::size_t most_steps = 32;
  const Interval lifetime = calendar.graph().lifetime();
  if (from < lifetime.start || from >= lifetime.end) return {};

  Load free{calendar.graph().size().nodes, calendar.graph().size().cores};
  const Changes later = changes_after(calendar, from);
  for (const auto& change : calendar.changes().first(calendar.changes().size() - later.size()))
    free += -change.load;

  Vacancy steps{{lifetime.end, free.nodes, free.cores}};
  const auto nothing_left = [&] { return steps.back().nodes == 0 && steps.back().cores == 0; };
  for (const auto& change : later) {
    if (change.time >= lifetime.end || nothing_left()) break;
    free += -change.load;
    const VacancyStep last = steps.back();
    if (free.nodes >= last.nodes && free.cores >= last.cores) continue;
    steps.back().until = change.time;
    steps.push_back({lifetime.end, std::min(free.nodes, last.nodes), std::min(free.cores, last.cores)});
  }
  if (nothing_left()) steps.pop_back();

  // A step that takes over the time of those after it still bounds them.
  const auto stride = (steps.size() + most_steps - 1) / most_steps;
  if (stride <= 1) return steps;
  Vacancy fewer;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (index % stride == 0) fewer.push_back(steps[index]);
    fewer.back().until = steps[index].until;
  }
  return fewer;
}

}  // namespace tutti::match

#include "core/match/start_search.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace tutti::match {
namespace {

// Tells which entries' ends can be passed over, for demands that are confined to a few words of a large
// cluster's nodes, as they are to one switch.
class ReleaseFilter {
 public:
  explicit ReleaseFilter(const Calendar& calendar) : calendar_(&calendar) {}

  void add(const CompiledRequest& compiled) {
    constexpr std::size_t few_words = 8;
    for (const Term& term : compiled.terms) {
      confined_ = confined_ && goes_to_nodes(calendar_->graph(), term, 0);
      shares_nodes_ |= !term.is_whole_nodes();
      for (Index word = term.first_word; confined_ && word < term.end_word; ++word) {
        if (std::ranges::find(words_, word) == words_.end()) words_.push_back(word);
        confined_ = words_.size() <= few_words && words_.size() < term.usable_nodes.words();
      }
    }
  }

  void pass_everything() { confined_ = false; }

  // Returns a test of whether a change after `time` might free something that the demands could use. The
  // lanes do not show an entry that ends on a shared node just as another starts there.
  [[nodiscard]] auto releases_after(Time time, SearchBudget& budget) const {
    Time first = time + Seconds{1};
    if (confined_) {
      budget.spend(std::ssize(words_) * steps_to_look_up);
      first = never;
      for (const Index word : words_) first = std::min(first, calendar_->used(word).next_change(time));
    }
    return [time, first, shares_nodes = shares_nodes_](const Calendar::LoadChange& change) {
      return change.ends > 0 &&
             (change.time >= first || (shares_nodes && change.time > time && change.starts > 0));
    };
  }

 private:
  const Calendar* calendar_;
  std::vector<Index> words_;
  bool confined_ = true;
  bool shares_nodes_ = false;
};

// Follows the calendar's running totals forwards in time, for what a job needs through one interval.
class Headroom {
 public:
  Headroom(const Calendar& calendar, Interval interval, SearchBudget& budget)
      : demand_{.interval = interval},
        budget_(&budget),
        filter_(calendar),
        unread_(calendar.changes()),
        later_(calendar.changes()),
        spare_{calendar.graph().size().nodes, calendar.graph().size().cores},
        spare_when_idle_(spare_) {}

  [[nodiscard]] const CompiledDemand& demand() const { return demand_; }
  void need(const ClusterLoad& load) { spare_when_idle_ = spare_ += -load; }
  void need(const CompiledRequest& compiled) {
    need(compiled.least_load);
    filter_.add(compiled);
  }
  void try_every_release() { filter_.pass_everything(); }

  // Returns the first start from `start` on at which the totals leave room, and go on leaving it until a job
  // that started at `reach` would end; `reach` is the latest start that the same resources must also serve.
  // Neither argument may decrease from one call to the next.
  Time first_with_room(Time start, Time reach) {
    const Seconds offset = demand_.interval.start.time_since_epoch();
    Time end = demand_.at(std::max(start, reach)).end;
    skip_to(start + offset);
    const auto unread_before = std::ssize(unread_);
    for (; !unread_.empty() && (full() || unread_.front().time < end); unread_ = unread_.subspan(1)) {
      const auto& change = unread_.front();
      if (full() && change.time - offset > start) {
        if (change.time >= never) return never;
        start = change.time - offset;
        end = std::max(end, demand_.at(start).end);
      }
      spare_ += -change.load;
    }
    budget_->spend(steps_to_look_up + 2 * (unread_before - std::ssize(unread_)));
    return full() ? never : start;
  }

  // The next start at which the demand's interval begins just as an entry ends.
  Time next_release(Time start) {
    const Time from = demand_.at(start).start;
    if (!later_.empty() && later_.front().time < from) later_ = after_bisecting(later_, from);
    const auto release = std::ranges::find_if(later_, filter_.releases_after(from, *budget_));
    budget_->spend(4 + (release - later_.begin()));
    later_ = {release, later_.end()};
    return later_.empty() || later_.front().time >= never ? never : start + (later_.front().time - from);
  }

 private:
  [[nodiscard]] bool full() const { return spare_.nodes < 0 || spare_.cores < 0; }

  [[nodiscard]] Calendar::LoadChanges after_bisecting(Calendar::LoadChanges changes, Time time) const {
    budget_->spend(steps_to_look_up);
    return {std::ranges::upper_bound(changes, time, {}, &Calendar::LoadChange::time), changes.end()};
  }

  // All the changes add up to nothing, so the load at a late time is quicker to sum from the far end.
  void skip_to(Time time) {
    if (unread_.empty() || unread_[unread_.size() / 2].time > time) return;
    unread_ = after_bisecting(unread_, time);
    budget_->spend(std::ssize(unread_));
    spare_ = spare_when_idle_;
    for (const auto& change : unread_) spare_ += change.load;
  }

  CompiledDemand demand_;  // has only the interval
  SearchBudget* budget_;
  ReleaseFilter filter_;
  Calendar::LoadChanges unread_;
  Calendar::LoadChanges later_;
  ClusterLoad spare_;
  ClusterLoad spare_when_idle_;
};

// What the demands need at the moment when they need the most cores, and for how long they all go on needing
// it.
std::pair<ClusterLoad, Interval> peak_of(std::span<const CompiledDemand> demands) {
  std::pair<ClusterLoad, Interval> peak;
  for (const CompiledDemand& latest : demands) {
    ClusterLoad load;
    Interval common = latest.interval;
    for (const auto& [compiled, interval] : demands) {
      if (interval.start > common.start || interval.end <= common.start) continue;
      load += compiled->least_load;
      common.end = std::min(common.end, interval.end);
    }
    if (load.cores > peak.first.cores) peak = {load, common};
  }
  return peak;
}

class StartSearch {
 public:
  StartSearch(const Calendar& calendar, const DemandSet& set)
      : calendar_(calendar),
        set_(set),
        budget_(set.budget()),
        thorough_until_(budget_.spent() + budget_.left() / 4) {
    budget_.spend(3 * std::ssize(set.demands()) * std::ssize(set.demands()));
    for (const auto& demand : set.demands()) {
      auto group = std::ranges::find(groups_, demand.interval,
                                     [](const Headroom& each) { return each.demand().interval; });
      if (group == groups_.end()) group = groups_.emplace(group, calendar, demand.interval, budget_);
      group->need(*demand.compiled);
    }
    if (groups_.size() == 1) return;
    std::ranges::sort(groups_, {}, [](const Headroom& each) { return each.demand().interval.start; });
    if (const auto [load, interval] = peak_of(set.demands()); load.cores > 0)
      groups_.emplace_back(calendar, interval, budget_).need(load);
    // The first group may have to stand for all of them; see next_release().
    if (groups_.size() > few_offsets) groups_.front().try_every_release();
  }

  // The first start from `start` on whose resources would also do for a start at `reach`. The search stops
  // at `last`, and then returns the next start that it would have tried.
  Time find(Time start, Time last, Time reach = Time::min()) {
    for (;; start = next_release(start)) {
      reached_ = start = first_with_room(start, reach);
      if (start > last || fits(start, std::max(start, reach) - start)) return start;
    }
  }

  // Each entry's end gives a start to try for each of the job's offsets. A job that has many, and has used up
  // a quarter of its budget, goes on with the first offset alone. That may miss starts, but reaches the later
  // ones.
  Time next_release(Time start) {
    skips_starts_ |= groups_.size() > few_offsets && budget_.spent() > thorough_until_;
    Time next = never;
    for (auto& group : std::span(groups_).first(skips_starts_ ? 1 : groups_.size()))
      next = std::min(next, group.next_release(start));
    return next;
  }

  [[nodiscard]] bool skips_starts() const { return skips_starts_; }
  // Every start before this one has been dealt with.
  [[nodiscard]] Time reached() const { return reached_; }

  // Returns how much later than `start` the job could begin on the same resources, up to `limit`. The caller
  // knows that `slack` is possible. The slack ends where some demand's interval would run into an entry, so
  // only those values are tried: first those of one demand, and then the others' that lie between two of
  // them.
  [[nodiscard]] Seconds most_slack(Time start, Seconds slack, Seconds limit) const {
    if (slack == limit || fits(start, limit)) return limit;
    const auto [possible, too_much] = bracket_slack(groups_.front(), start, slack, limit);
    std::vector<Seconds> between;
    for (const auto& group : std::span(groups_).subspan(1)) {
      const Time end = group.demand().at(start).end;
      for (const auto& change : calendar_.changes_after(after(end, possible))) {
        if (change.time >= never || change.time - end >= too_much) break;
        budget_.spend(3 * steps_to_look_up);
        between.push_back(change.time - end);
      }
    }
    std::ranges::sort(between);
    const auto refused =
        std::ranges::partition_point(between, [&](Seconds tried) { return fits(start, tried); });
    return refused == between.begin() ? possible : refused[-1];
  }

  [[nodiscard]] bool fits(Time start, Seconds slack) const { return set_.fits({&calendar_, start, slack}); }

 private:
  static constexpr std::size_t few_offsets = 8;

  // Of the slacks at which the group's interval meets a change, the last that is possible and the first that
  // is not. They are found by doubling and then bisecting, and lie from `slack` to `limit`.
  [[nodiscard]] std::pair<Seconds, Seconds> bracket_slack(const Headroom& group, Time start, Seconds slack,
                                                          Seconds limit) const {
    const Time end = group.demand().at(start).end;
    const auto allows = [&](const Calendar::LoadChange& change) {
      if (change.time >= never || change.time - end >= limit) return false;
      const bool possible = fits(start, change.time - end);
      (possible ? slack : limit) = change.time - end;
      return possible;
    };
    Calendar::LoadChanges changes = calendar_.changes_after(after(end, slack));
    std::size_t stride = 1;
    for (; stride <= changes.size() && allows(changes[stride - 1]); stride *= 2)
      changes = changes.subspan(stride);
    std::ignore = std::ranges::partition_point(changes.first(std::min(stride - 1, changes.size())), allows);
    return {slack, limit};
  }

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
  SearchBudget& budget_;
  // One for each interval of the demands, the earliest first. If there are several, one more is for their
  // peak.
  std::vector<Headroom> groups_;
  Steps thorough_until_;
  bool skips_starts_ = false;
  Time reached_ = Time::min();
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
  const bool finished = set.budget().finishes(set.budget().left(), [&] {
    // A window counts only if it admits a later start than the one before it does.
    for (Time reach = start; page.windows.size() < limit; start = search.next_release(start)) {
      start = search.find(start, std::min(last, last_start), reach);
      if (start > std::min(last, last_start)) break;
      // A search that is not exact can succeed with fewer resources to choose from, and yet fail with more.
      // So the window's own start is checked, because match_at must succeed there.
      if (!page.exact && reach > start && !search.fits(start, {})) continue;
      // The window is listed at once, in case the budget runs out before its real end is known.
      Window& window = page.windows.emplace_back(Window{start, after(std::max(start, reach), duration)});
      const Seconds all_slack = bounded ? last - start : forever;
      const Seconds slack = search.most_slack(start, std::max(start, reach) - start, all_slack);
      window.end = after(after(start, duration), slack);
      if (slack == all_slack || window.end >= never) return;
      reach = start + slack + Seconds{1};
    }
    if (start <= last) page.known_until = start;
  });
  page.exact &= finished && !search.skips_starts();
  if (!finished) {
    const Time after_windows = page.windows.empty() ? range.start : page.windows.back().start + Seconds{1};
    page.known_until = std::max(search.reached(), after_windows);
  }
  return page;
}

}  // namespace tutti::match

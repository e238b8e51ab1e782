#include "agent/ledger/victim_selection.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "core/model/bisect.hpp"

namespace tutti::agent {
namespace {

// A candidate that has resources which the demands could use.
struct JobInTheWay {
  const peer::VictimCandidate* job = nullptr;
  const BookingCalendar::PartEntries* entries = nullptr;
  std::int64_t cores_in_the_way = 0;
};
using JobsInTheWay = std::vector<JobInTheWay>;

class VictimSelector {
 public:
  VictimSelector(BookingCalendar& calendar, const ProbeHandler& probes, std::span<const Demand> demands,
                 Time start)
      : calendar_(calendar),
        probes_(probes),
        demands_(demands),
        start_(start),
        matcher_(calendar.site_matcher(demands)) {}

  [[nodiscard]] bool fits() const {
    return probes_.within_node_limit(demands_, start_) && matcher_.fits_at(start_);
  }

  [[nodiscard]] JobsInTheWay in_the_way(std::span<const peer::VictimCandidate> jobs) const {
    std::vector<std::pair<Time, std::function<bool(const Allocation&)>>> needs;  // until when, and of what
    needs.reserve(demands_.size());
    for (const Demand& demand : demands_) {
      needs.emplace_back(after(demand.interval_at(start_).end, slack + calendar_.spacing()),
                         calendar_.matcher().usable_by(demand));
    }
    JobsInTheWay found;
    for (const peer::VictimCandidate& job : jobs) {
      const auto booking = calendar_.entries().find(job.key);
      if (booking == calendar_.entries().end()) continue;
      JobInTheWay candidate{&job, &booking->second};
      for (const auto& [part, entry] : booking->second) {
        calendar_.budget().spend(std::ssize(needs));
        const auto obstructs = [&part_entry = entry](const auto& need) {
          return part_entry.interval.start < need.first && need.second(part_entry.reserved());
        };
        if (entry.allocation && std::ranges::any_of(needs, obstructs)) {
          candidate.cores_in_the_way += std::max<std::int64_t>(entry.charge.cores, 1);
        }
      }
      if (candidate.cores_in_the_way > 0) found.push_back(candidate);
    }
    return found;
  }

  // Takes the shortest prefix of `order` that makes room. Then it puts each of those back in turn, from the
  // last, and leaves it there if the demands still fit.
  [[nodiscard]] std::optional<JobsInTheWay> take_in_order(JobsInTheWay order) const {
    BookingCalendar::ScopedRemoval removal(calendar_);
    if (!remove_shortest_prefix(removal, order)) return std::nullopt;
    put_back_untouched(removal, order);
    JobsInTheWay needed;
    SearchBudget& budget = calendar_.budget();
    budget.finishes(budget.left() / 2, [&] {
      for (; !order.empty(); order.pop_back()) {
        removal.put_back(order.back().job->key);
        if (fits()) continue;
        removal.remove(order.back().job->key);
        needed.push_back(order.back());
      }
    });
    needed.insert(needed.end(), order.rbegin(), order.rend());
    return needed;
  }

 private:
  // A booking that starts up to this long after the demands end, plus the spacing, may still be in the way.
  static constexpr Seconds slack{3600};

  // Finds the prefix by doubling and then bisecting, and cuts `order` down to it.
  bool remove_shortest_prefix(BookingCalendar::ScopedRemoval& removal, JobsInTheWay& order) const {
    std::size_t removed = 0;
    const auto fits_without = [&](std::size_t count) {
      for (; removed < count; ++removed) removal.remove(order[removed].job->key);
      for (; removed > count; --removed) removal.put_back(order[removed - 1].job->key);
      return fits();
    };
    std::size_t too_few = 0;
    std::size_t enough = std::min<std::size_t>(1, order.size());
    while (!fits_without(enough)) {
      if (enough == order.size()) return false;
      too_few = std::exchange(enough, std::min(2 * enough, order.size()));
    }
    enough = bisect(enough, too_few, fits_without);
    order.resize(enough);
    return fits_without(enough);
  }

  // A shortcut: puts back at once every candidate whose resources the match does not use. They are removed
  // again if the site's limit on nodes needs them gone too.
  void put_back_untouched(BookingCalendar::ScopedRemoval& removal, JobsInTheWay& removed) const {
    const Match match = *matcher_.match_at(start_);
    const auto touched = [&](const JobInTheWay& candidate) {
      calendar_.budget().spend(std::ssize(*candidate.entries) * std::ssize(demands_) * 2 * steps_to_look_up);
      return std::ranges::any_of(*candidate.entries, [&](const auto& part) {
        return part.second.allocation && std::ranges::any_of(match.allocations, [&](const Allocation& taken) {
                 return calendar_.matcher().overlap(taken, part.second.reserved());
               });
      });
    };
    JobsInTheWay touching;
    for (const JobInTheWay& candidate : removed) {
      if (touched(candidate)) {
        touching.push_back(candidate);
      } else {
        removal.put_back(candidate.job->key);
      }
    }
    if (fits()) removed = std::move(touching);
    for (const JobInTheWay& candidate : removed) removal.remove(candidate.job->key);
  }

  BookingCalendar& calendar_;
  const ProbeHandler& probes_;
  std::span<const Demand> demands_;
  Time start_;
  SiteMatcher matcher_;
};

// Goes through `order`, and drops each candidate whose loss would take its bank below its guarantee.
JobsInTheWay within_surpluses(const JobsInTheWay& order, std::vector<Size> bank_surpluses) {
  JobsInTheWay kept;
  for (const JobInTheWay& candidate : order) {
    const auto& [key, priority, index, charge] = *candidate.job;
    if (index >= 0) {
      Size& surplus = bank_surpluses.at(static_cast<std::size_t>(index));
      if (charge.nodes > surplus.nodes || charge.cores > surplus.cores || charge.gpus > surplus.gpus)
        continue;
      surplus += Size{-charge.nodes, -charge.cores, -charge.gpus};
    }
    kept.push_back(candidate);
  }
  return kept;
}

// The highest priority among the victims, and then their number. Less is better.
std::pair<int, std::size_t> cost_of(const JobsInTheWay& victims) {
  int highest = 0;
  for (const JobInTheWay& victim : victims) highest = std::max(highest, victim.job->priority);
  return {highest, victims.size()};
}

}  // namespace

std::optional<std::vector<BookingKey>> choose_victims(BookingCalendar& calendar, const ProbeHandler& probes,
                                                      std::span<const Demand> demands, Time start,
                                                      std::span<const peer::VictimCandidate> candidates,
                                                      const std::vector<Size>& bank_surpluses) {
  const VictimSelector selector(calendar, probes, demands, start);
  if (selector.fits()) return std::vector<BookingKey>{};
  JobsInTheWay order = selector.in_the_way(candidates);
  auto chosen = selector.take_in_order(within_surpluses(order, bank_surpluses));

  // Try again with the largest jobs of each priority first. One large job may do instead of several small
  // ones, or the small ones may have used up a bank's surplus without making room.
  if (chosen ? chosen->size() > 1 : !bank_surpluses.empty()) {
    std::ranges::stable_sort(order, {}, [](const JobInTheWay& candidate) {
      return std::pair{candidate.job->priority, -candidate.cores_in_the_way};
    });
    std::optional<JobsInTheWay> fewer;
    calendar.budget().finishes(calendar.budget().left() / 2, [&] {
      fewer = selector.take_in_order(within_surpluses(order, bank_surpluses));
    });
    if (fewer && (!chosen || cost_of(*fewer) < cost_of(*chosen))) chosen = std::move(fewer);
  }
  if (!chosen) return std::nullopt;

  std::vector<BookingKey> keys;
  for (const JobInTheWay& victim : *chosen) keys.push_back(victim.job->key);
  return keys;
}

}  // namespace tutti::agent

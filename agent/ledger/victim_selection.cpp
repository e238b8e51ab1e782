#include "agent/ledger/victim_selection.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tutti::agent {
namespace {

struct Candidate {
  const peer::VictimCandidate* job = nullptr;
  const BookingCalendar::Entries* entries = nullptr;
  std::int64_t cores_in_the_way = 0;
};
using Candidates = std::vector<Candidate>;

class Eviction {
 public:
  Eviction(BookingCalendar& diary, const ProbeHandler& desk, std::span<const Demand> demands, Time start)
      : diary_(diary), desk_(desk), demands_(demands), start_(start) {}

  [[nodiscard]] Candidates in_the_way(std::span<const peer::VictimCandidate> jobs) const {
    Candidates found;
    for (const peer::VictimCandidate& job : jobs) {
      const auto booking = diary_.entries().find(job.key);
      if (booking == diary_.entries().end()) continue;
      Candidate candidate{&job, &booking->second};
      for (const auto& [part, entry] : booking->second) {
        const auto obstructs = [&](const Demand& demand) {
          return entry.interval.start < after(demand.interval_at(start_).end, slack + diary_.spacing()) &&
                 diary_.matcher().could_use(demand, entry.reserved());
        };
        if (entry.allocation && std::ranges::any_of(demands_, obstructs)) {
          candidate.cores_in_the_way += std::max<std::int64_t>(entry.charge.cores, 1);
        }
      }
      if (candidate.cores_in_the_way > 0) found.push_back(candidate);
    }
    return found;
  }

  // The shortest prefix that makes room, less those that turn out not to matter.
  [[nodiscard]] std::optional<Candidates> take_in_order(Candidates order) const {
    BookingCalendar::Lift lift(diary_);
    if (!lift_shortest_prefix(lift, order)) return std::nullopt;
    spare_bystanders(lift, order);
    Candidates needed;
    std::ranges::reverse(order);
    for (const Candidate& dearest : order) {
      lift.put_back(dearest.job->key);
      if (fits()) continue;
      lift.add(dearest.job->key);
      needed.push_back(dearest);
    }
    return needed;
  }

 private:
  static constexpr Seconds slack{3600};  // beyond the spacing

  [[nodiscard]] bool fits() const { return desk_.match_at(demands_, start_).has_value(); }

  bool lift_shortest_prefix(BookingCalendar::Lift& lift, Candidates& order) const {
    std::size_t lifted = 0;
    const auto fits_without = [&](std::size_t count) {
      for (; lifted < count; ++lifted) lift.add(order[lifted].job->key);
      for (; lifted > count; --lifted) lift.put_back(order[lifted - 1].job->key);
      return fits();
    };
    std::size_t too_few = 0;
    std::size_t enough = std::min<std::size_t>(1, order.size());
    while (!fits_without(enough)) {
      if (enough == order.size()) return false;
      too_few = std::exchange(enough, std::min(2 * enough, order.size()));
    }
    while (too_few + 1 < enough) {
      const std::size_t middle = (too_few + enough) / 2;
      (fits_without(middle) ? enough : too_few) = middle;
    }
    order.resize(enough);
    return fits_without(enough);
  }

  // Puts back at one stroke all that a match does not touch, unless the site's limit needs them gone too.
  void spare_bystanders(BookingCalendar::Lift& lift, Candidates& lifted) const {
    const Match match = *desk_.match_at(demands_, start_);
    const auto touched = [&](const Candidate& candidate) {
      return std::ranges::any_of(*candidate.entries, [&](const auto& part) {
        return part.second.allocation && std::ranges::any_of(match.allocations, [&](const Allocation& taken) {
                 return diary_.matcher().overlap(taken, part.second.reserved());
               });
      });
    };
    Candidates touching;
    for (const Candidate& candidate : lifted) {
      if (touched(candidate)) {
        touching.push_back(candidate);
      } else {
        lift.put_back(candidate.job->key);
      }
    }
    if (fits()) lifted = std::move(touching);
    for (const Candidate& candidate : lifted) lift.add(candidate.job->key);
  }

  BookingCalendar& diary_;
  const ProbeHandler& desk_;
  std::span<const Demand> demands_;
  Time start_;
};

Candidates affordable(const Candidates& order, std::vector<Size> bank_surpluses) {
  Candidates kept;
  for (const Candidate& candidate : order) {
    const auto& [key, priority, index, price] = *candidate.job;
    if (index >= 0) {
      Size& purse = bank_surpluses.at(static_cast<std::size_t>(index));
      if (price.nodes > purse.nodes || price.cores > purse.cores || price.gpus > purse.gpus) continue;
      purse += Size{-price.nodes, -price.cores, -price.gpus};
    }
    kept.push_back(candidate);
  }
  return kept;
}

std::pair<int, std::size_t> harm(const Candidates& victims) {
  int highest = 0;
  for (const Candidate& victim : victims) highest = std::max(highest, victim.job->priority);
  return {highest, victims.size()};
}

}  // namespace

std::optional<std::vector<BookingKey>> choose_evictions(BookingCalendar& diary, const ProbeHandler& desk,
                                                        std::span<const Demand> demands, Time start,
                                                        std::span<const peer::VictimCandidate> candidates,
                                                        const std::vector<Size>& bank_surpluses) {
  if (desk.match_at(demands, start)) return std::vector<BookingKey>{};
  const Eviction eviction(diary, desk, demands, start);
  Candidates order = eviction.in_the_way(candidates);
  auto chosen = eviction.take_in_order(affordable(order, bank_surpluses));

  // One large job may do for several small ones, or be all that a purse can pay for.
  if (chosen ? chosen->size() > 1 : !bank_surpluses.empty()) {
    std::ranges::stable_sort(order, {}, [](const Candidate& candidate) {
      return std::pair{candidate.job->priority, -candidate.cores_in_the_way};
    });
    auto fewer = eviction.take_in_order(affordable(order, bank_surpluses));
    if (fewer && (!chosen || harm(*fewer) < harm(*chosen))) chosen = std::move(fewer);
  }
  if (!chosen) return std::nullopt;

  std::vector<BookingKey> keys;
  for (const Candidate& victim : *chosen) keys.push_back(victim.job->key);
  return keys;
}

}  // namespace tutti::agent

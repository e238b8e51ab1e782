// Checks the matcher on random calendars, whose entries may overlap, against a search of every choice of
// cores at every second.
#include <algorithm>
#include <bit>
#include <random>

#include "core/model/idset.hpp"
#include "tests/core/match/fixtures.hpp"

namespace tutti {
namespace {

constexpr int node_count = 4;
constexpr int cores_a_node = 3;
constexpr std::int64_t horizon = 45;  // nothing starts or ends after this

using Cores = unsigned;  // one bit for each core of the cluster

// A demand for `count` whole nodes, or if `cores` is set for `count` slots of that many cores, on the nodes
// in the mask `allowed`.
struct RandomDemand {
  int count = 1;
  int cores = 0;
  unsigned allowed = 0;
  std::int64_t offset = 0;
  std::int64_t length = 1;

  [[nodiscard]] Interval interval_at(std::int64_t start, std::int64_t slack = 0) const {
    return span(start + offset, start + offset + length + slack);
  }

  [[nodiscard]] bool is_met_by(Cores choice) const {
    const int each = cores > 0 ? cores : cores_a_node;
    for (int node = 0; node < node_count; ++node) {
      const int taken = std::popcount(choice >> node * cores_a_node & ((1U << cores_a_node) - 1));
      if (taken % each != 0 || (taken > 0 && (allowed >> node & 1) == 0)) return false;
    }
    return std::popcount(choice) == count * each;
  }

  [[nodiscard]] Demand demand() const {
    auto request =
        cores > 0 ? ResourceRequest{{some("slot", {count}, {some("core", {cores})})}} : whole_nodes(count);
    request.constraint.op = Constraint::Op::ranks;
    for (const auto node : match::Word{0, allowed}) request.constraint.values.push_back(std::to_string(node));
    return lasting(length, request, offset);
  }
};

class BruteForce : public testing::TestWithParam<int> {
 protected:
  int roll(int low, int high) {
    return low + static_cast<int>(random_() % static_cast<unsigned>(high - low + 1));
  }

  // A demand for shared cores comes only alone or beside one other demand, which keeps the search small.
  void make_demands() {
    wanted_.assign(static_cast<std::size_t>(roll(1, 3)), {});
    const bool staggered = roll(0, 2) == 0;
    const bool constrained = roll(0, 1) == 0;
    const int length = roll(1, 6);
    choices_.clear();
    demands_.clear();
    duration_ = 0;
    for (auto& wanted : wanted_) {
      wanted = {roll(1, 2), wanted_.size() < 3 && roll(0, 1) == 0 ? roll(1, 2) : 0,
                constrained ? static_cast<unsigned>(roll(1, 15)) : 15U, staggered ? roll(0, 5) : 0,
                staggered ? roll(1, 5) : length};
      duration_ = std::max(duration_, wanted.offset + wanted.length);
      demands_.push_back(wanted.demand());
      auto& choices = choices_.emplace_back();
      for (Cores choice = 0; choice < 1U << node_count * cores_a_node; ++choice) {
        if (wanted.is_met_by(choice)) choices.push_back(choice);
      }
    }
  }

  // Adds a random entry, whether or not its resources are free, and sometimes removes another.
  void change_calendar() {
    if (entries_.size() > 7) {
      std::swap(entries_[static_cast<std::size_t>(roll(0, 7))], entries_.back());
      matcher_.vacate(entries_.back().occupancy);
      entries_.pop_back();
    }
    const int node = roll(0, node_count - 1);
    const int first = roll(0, cores_a_node - 1);
    NodeShare share{.hosts = std::string("n").append(std::to_string(node)), .whole = roll(0, 1) == 0};
    if (!share.whole)
      share.units = {{"core", std::to_string(first) + "-" + std::to_string(roll(first, cores_a_node - 1))}};
    const auto allocation = matcher_.resolve({.shares = {share}}).value();
    const int start = roll(0, 30);
    const Interval interval = span(start, start + roll(1, 14));
    entries_.push_back({cores_of(allocation), interval, matcher_.occupy(allocation, interval)});
  }

  [[nodiscard]] Cores cores_of(const Allocation& allocation) const {
    Cores cores = 0;
    for (const auto& node : matcher_.subset(allocation).nodes) {
      for (const auto core : parse_idset(node.cores)) cores |= 1U << (node.rank * cores_a_node + core);
    }
    return cores;
  }

  [[nodiscard]] Cores busy(Interval interval) const {
    Cores cores = 0;
    for (const auto& entry : entries_) cores |= entry.interval.overlaps(interval) ? entry.cores : 0;
    return cores;
  }

  // The cores that the next demand may not use, given those chosen for the demands before it.
  [[nodiscard]] Cores unavailable(const std::vector<Cores>& chosen, std::int64_t start,
                                  std::int64_t slack) const {
    const RandomDemand& wanted = wanted_[chosen.size()];
    Cores cores = busy(wanted.interval_at(start, slack));
    for (std::size_t other = 0; other < chosen.size(); ++other) {
      if (wanted_[other].interval_at(0).overlaps(wanted.interval_at(0))) cores |= chosen[other];
    }
    return cores;
  }

  [[nodiscard]] bool possible(std::int64_t start, std::int64_t slack, std::vector<Cores> chosen = {}) const {
    if (chosen.size() == wanted_.size()) return true;
    const Cores unusable = unavailable(chosen, start, slack);
    chosen.push_back(0);
    return std::ranges::any_of(choices_[chosen.size() - 1], [&](Cores choice) {
      chosen.back() = choice;
      return (choice & unusable) == 0 && possible(start, slack, chosen);
    });
  }

  [[nodiscard]] std::vector<Window> all_windows() const {
    std::vector<Window> windows;
    for (std::int64_t start = 0, reach = 0; start <= horizon && reach <= horizon;
         reach = std::max(reach, ++start)) {
      if (!possible(start, reach - start)) continue;
      while (reach <= horizon && possible(start, reach - start)) ++reach;
      windows.push_back({at(start), reach > horizon ? never : at(reach - 1 + duration_)});
    }
    return windows;
  }

  void check_match(const Match& found) const {
    std::vector<Cores> chosen;
    for (const auto& allocation : found.allocations) {
      const auto index = chosen.size();
      const Cores cores = cores_of(allocation);
      EXPECT_TRUE(wanted_[index].is_met_by(cores));
      EXPECT_EQ(cores & unavailable(chosen, found.start.time_since_epoch().count(), 0), 0U) << "booked twice";
      EXPECT_TRUE(matcher_.is_free(allocation, demands_[index].interval_at(found.start)));
      EXPECT_LE(matcher_.describe(allocation).size.cores, matcher_.charge(demands_[index]).most.cores);
      chosen.push_back(cores);
    }
  }

  struct BookedCores {
    Cores cores = 0;
    Interval interval;
    Occupancy occupancy{};
  };

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  Matcher matcher_ = matcher_for(uniform_cluster("n", node_count, cores_a_node),
                                 GetParam() % 2 == 0 ? MatchPolicy::low : MatchPolicy::tight);
  std::vector<BookedCores> entries_;
  std::vector<RandomDemand> wanted_;
  std::vector<std::vector<Cores>> choices_;
  Demands demands_;
  std::int64_t duration_ = 0;
};

TEST_P(BruteForce, WindowsAreRealAndCompleteWhenExact) {
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    change_calendar();
    make_demands();
    const auto page = matcher_.windows(demands_, Seconds{duration_}, from(0), 999);
    if (page.exact) {
      EXPECT_EQ(page.windows, all_windows());
      EXPECT_EQ(matcher_.unsatisfiable(demands_).has_value(), page.windows.empty());
    }
    for (const auto& window : page.windows) {
      const auto start = window.start.time_since_epoch().count();
      const auto last = std::min(window.end.time_since_epoch().count() - duration_, horizon);
      EXPECT_TRUE(possible(start, last - start));
      for (auto each = start; each <= last; each += 3) {
        const auto found = matcher_.match_at(demands_, at(each));
        ASSERT_TRUE(found) << "at " << each;
        check_match(*found);
      }
    }
    if (!page.windows.empty()) {
      EXPECT_EQ(matcher_.match_earliest(demands_, at(0)).value().start, page.windows.front().start);
    }
  }
}

TEST_P(BruteForce, CapacityIsExactAndVacancyIsABound) {
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    change_calendar();
    const int length = roll(1, 9);
    const auto steps = matcher_.capacity(Demands{lasting(length, whole_nodes(node_count))}, at(0), 999).steps;
    for (int start = 0; start <= horizon; ++start) {
      const Cores free = ~busy(span(start, start + length)) & ((1U << node_count * cores_a_node) - 1);
      int idle = 0;
      for (int node = 0; node < node_count; ++node)
        idle += std::countr_one(free >> node * cores_a_node) >= cores_a_node ? 1 : 0;
      EXPECT_EQ(std::ranges::upper_bound(steps, at(start), {}, &CapacityStep::from)[-1].nodes, idle);

      const auto vacancy = matcher_.vacancy(at(start));
      const auto step = std::ranges::lower_bound(vacancy, at(start + length), {}, &VacancyStep::until);
      EXPECT_GE(step == vacancy.end() ? 0 : step->nodes, idle);
      EXPECT_GE(step == vacancy.end() ? 0 : step->cores, std::popcount(free));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, BruteForce, testing::Range(0, 6));

}  // namespace
}  // namespace tutti

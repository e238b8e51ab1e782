// Where and when the engine places jobs: a choice of clusters, split parts, stages, links and changes of
// time.
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

using namespace std::chrono_literals;

PartSpec split(std::int64_t nodes, Split how) {
  PartSpec spec = part("", nodes);
  spec.split = how;
  return spec;
}

PartSpec at_offset(PartSpec spec, Seconds offset, std::optional<Seconds> duration = {}) {
  spec.offset = offset;
  spec.duration = duration;
  return spec;
}

class PlacementScenario : public Scenario {
 protected:
  void SetUp() override {
    open({{"alpha"}, {"beta"}, {"gamma", 4, 4, 1}},
         {.links = {{"alpha", "beta", 10, 5ms}, {"beta", "gamma", 10, 40ms}}});
  }

  JobId book(JobSpec spec) {
    spec.not_before = at(100);
    return submit(std::move(spec));
  }
};

TEST_F(PlacementScenario, AFlexiblePartLeavesRoomForAConstrainedOne) {
  occupy("beta", 4, {50, 500});
  PartSpec flexible = part("", 4);
  flexible.clusters = {"gamma", "alpha"};
  PartSpec needs_gpus = part("");
  needs_gpus.request = whole_nodes(4, {.gpus = 1});
  EXPECT_THAT(clusters_of(book(job(100, {flexible, needs_gpus}))), ElementsAre("alpha", "gamma"));
}

TEST_F(PlacementScenario, APartIsSplitOverAsFewClustersAsStartEquallyEarly) {
  occupy("alpha", 3, {50, 500});
  const JobId id = book(job(100, {split(7, {3, 1})}));
  EXPECT_THAT(clusters_of(id), ElementsAre("beta", "gamma"));
  ASSERT_TRUE(reaches(id, running, 101s));
  const Variables& second = shepherd("gamma", id).start_signal.variables;
  EXPECT_EQ(second.at("TUTTI_PART") + second.at("TUTTI_NODE_OFFSET") + second.at("TUTTI_NNODES") +
                second.at("TUTTI_TOTAL_NODES"),
            "p0.1"
            "4"
            "3"
            "7");
  EXPECT_THAT(refusal(job(100, {split(9, {2, 1})})), HasSubstr("does not add up"));
}

TEST_F(PlacementScenario, ASplitIsMeasuredAgainAfterEachBookingUnderASitesLimit) {
  open({{.name = "alpha", .nodes = 4}, {.name = "beta", .nodes = 3, .limits = {.nodes = 2}}});
  for (const std::int64_t from : {1, 20, 40}) occupy("beta", 2, {from, from + 15});
  PartSpec wide = part("", 5);
  wide.split = Split{};
  EXPECT_EQ(booking(submit(job(10, {wide}))), Span(55, 65));
}

TEST_F(PlacementScenario, AJobGrowsToFillItsWindowOrTakesTheLongestWindow) {
  occupy("alpha", 4, {400, 500});
  occupy("beta", 4, {1500, 1600});
  JobSpec spec = job(100, {part("alpha"), part("beta")}, {.max_duration = 1h, .deadline = at(2100)});
  EXPECT_EQ(booking(book(spec)), Span(100, 400));
  spec.prefer = Preference::longest;
  EXPECT_EQ(booking(book(spec)), Span(500, 1500));
}

TEST_F(PlacementScenario, AStageBooksOnlyItsOwnIntervalAndHasItsOwnBarrier) {
  occupy("beta", 4, {50, 350});
  const JobId id = book(job(
      300, {at_offset(part("alpha", 4, runs_for(10)), 0s, 200s),
            at_offset(part("beta", 1, runs_for(5)), 200s), at_offset(part("alpha", 4, runs_for(5)), 200s)}));
  EXPECT_EQ(booking(id), Span(150, 450));
  ASSERT_TRUE(reaches(id, running, 151s));
  run_for(100s);
  EXPECT_EQ(view(id).parts[1].state, reserved);
  EXPECT_TRUE(reaches(id, completed, 110s));
}

TEST_F(PlacementScenario, MissingALaterBarrierFailsTheJob) {
  const JobId id = start(job(100, {part("alpha"), at_offset(part("beta"), 20s)}));
  testbed->crash_agent(agent("beta"));
  EXPECT_TRUE(reaches(id, failed, 31s));
  EXPECT_EQ(view(id).reason_code, ReasonCode::missed_barrier);
}

TEST_F(PlacementScenario, AnAuxiliaryPartStopsWithTheOthers) {
  PartSpec server = part("beta");
  server.auxiliary = true;
  const JobId id = start(job(100, {part("alpha", 1, runs_for(3)), server}));
  EXPECT_TRUE(reaches(id, completed, 4s));
  EXPECT_EQ(view(id).parts[1].state, completed);
}

TEST_F(PlacementScenario, LinksBoundLatencyAndBookEveryHop) {
  const LinkSpec wide{"p0", "p1", 6};
  book(job(100, {part("alpha"), part("gamma")}, {.links = {wide}}));
  EXPECT_EQ(booking(book(job(100, {part("alpha"), part("beta")}, {.links = {wide}}))).first, 200);
  const LinkSpec quick{"p0", "p1", 0, 10ms};
  EXPECT_THAT(clusters_of(book(job(100, {part("beta", 4), part("", 4)}, {.links = {quick}}))),
              ElementsAre("beta", "alpha"));
  EXPECT_THAT(refusal(job(100, {part("alpha"), part("gamma")}, {.links = {quick}})), HasSubstr("no route"));
  EXPECT_THAT(refusal(job(100, {part("alpha"), part("beta")}, {.links = {{"p0", "p1", 11}}})),
              HasSubstr("bandwidth"));
}

TEST_F(PlacementScenario, WindowsShowsEachPartsEarliestWindowAndSmallerRequestsThatStartSooner) {
  occupy("alpha", 4, {400, 500});
  occupy("beta", 2, {1, 350});
  const auto found = ask<client::Windows>(
      client::FindWindows{job(100, {part("alpha"), part("beta", 3)}, {.not_before = at(10)}), true});
  EXPECT_THAT(found.windows, ElementsAre(Window{at(500)}));
  EXPECT_EQ(found.parts[0].earliest, (Window{at(10), at(400)}));
  EXPECT_EQ(found.parts[1].earliest, Window{at(350)});
  std::vector<std::string> alternatives;
  alternatives.reserve(found.alternatives.size());
  for (const auto& [change, start] : found.alternatives)
    alternatives.push_back(fmt::format("{} at {}", change, since_epoch(start)));
  EXPECT_THAT(alternatives,
              testing::UnorderedElementsAre("duration 50s at 350", "part p1 with 2 nodes at 10"));
}

TEST_F(PlacementScenario, APendingJobTakesNewTimesOrKeepsItsOldOnes) {
  occupy("alpha", 4, {300, 400});
  const JobId id = book(job(100, {part("alpha")}));
  EXPECT_THAT(refusal(client::Update{.job = id, .start = at(250)}), HasSubstr("alpha"));
  EXPECT_EQ(booking(id), Span(100, 200));
  perform(client::Update{.job = id, .duration = 150s, .not_before = at(20)});
  EXPECT_EQ(booking(id), Span(20, 170));
}

TEST_F(PlacementScenario, ARunningJobIsExtendedEverywhereOrNowhere) {
  occupy("beta", 4, {200, 300});
  const JobId id = start(job(100, {part("alpha", 4), part("beta")}));
  EXPECT_THAT(refusal(client::Update{id, 250s}), HasSubstr("beta"));
  EXPECT_THAT(windows(job(10, {part("alpha")})), ElementsAre(Span(100, -1)));
  perform(client::Update{id, 200s});
  run_for(190s);
  EXPECT_EQ(state(id), running);
  EXPECT_TRUE(reaches(id, timeout, 11s));
}

// Compares the engine with an exhaustive search, which keeps its own list of each node's bookings and tries
// every second and every assignment of parts to clusters.
class BruteForce : public Scenario {
 protected:
  static constexpr std::int64_t horizon = 200;
  const std::vector<std::string> names{"alpha", "beta", "gamma"};

  void make_busy(SeededRandom& random) {
    open({{"alpha", 3}, {"beta", 4}, {"gamma", 2}}, {.fixed_starts_per_user = 1000});
    for (const std::string& name : names) {
      auto& nodes = busy[name] = std::vector<std::vector<Span>>(agent(name).view.graph->size().nodes);
      for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (auto from = random.between(5, 30); from < 130;
             from = nodes[node].back().second + random.between(1, 30)) {
          const Span span = nodes[node].emplace_back(from, from + random.between(5, 35));
          submit(job(span.second - from, {on_hosts(part(name), fmt::format("{}{}", name, node))},
                     {.start = at(from)}));
        }
      }
    }
  }

  std::map<std::string, std::int64_t> free_nodes(Span wanted) {
    std::map<std::string, std::int64_t> free;
    const auto clashes = [&](Span span) { return span.first < wanted.second && wanted.first < span.second; };
    for (const auto& [name, nodes] : busy) {
      free[name] = std::ranges::count_if(
          nodes, [&](const auto& spans) { return std::ranges::none_of(spans, clashes); });
    }
    return free;
  }

  // The fewest shares in which these parts fit, or nothing if they do not fit. A part that is not split
  // counts as one share. A split part must come last.
  static std::optional<std::int64_t> fewest_shares(std::span<const PartSpec> parts,
                                                   std::map<std::string, std::int64_t>& free) {
    if (parts.empty()) return 0;
    const PartSpec& next = parts.front();
    const auto nodes = next.request.resources[0].count.min;
    if (next.split) {
      std::vector<std::int64_t> room;
      room.reserve(free.size());
      for (const auto& [name, count] : free) room.push_back(count);
      std::ranges::sort(room, std::greater{});
      for (std::int64_t shares = 1, sum = 0; shares <= next.split->max_clusters; ++shares) {
        if (room[shares - 1] < next.split->min_nodes || shares * next.split->min_nodes > nodes) break;
        sum += room[shares - 1];
        if (sum >= nodes) return shares;
      }
      return std::nullopt;
    }
    std::optional<std::int64_t> best;
    for (auto& [name, count] : free) {
      if (count < nodes || !broker::may_use(next, name)) continue;
      count -= nodes;
      if (const auto rest = fewest_shares(parts.subspan(1), free))
        best = std::min(best.value_or(99), *rest + 1);
      count += nodes;
    }
    return best;
  }

  std::optional<std::int64_t> fits(const JobSpec& spec, Span span) {
    auto free = free_nodes(span);
    return fewest_shares(spec.parts, free);
  }

  std::vector<Span> all_windows(const JobSpec& spec) {
    std::vector<Span> found;
    for (std::int64_t start = 10; start < horizon; ++start) {
      auto end = std::max(start + spec.duration->count(), found.empty() ? 0 : found.back().second + 1);
      if (end > horizon || !fits(spec, {start, end})) continue;
      while (end < horizon && fits(spec, {start, end + 1})) ++end;
      found.emplace_back(start, end);
    }
    return found;
  }

  JobSpec random_job(SeededRandom& random, bool splits) {
    std::vector<PartSpec> parts(random.between(splits ? 0 : 1, 3));
    for (PartSpec& spec : parts) {
      spec = part(random.percent(50) ? "" : random.pick(names), random.between(1, 3));
      if (!spec.clusters.empty() && random.percent(60)) spec.clusters.push_back(random.pick(names));
    }
    if (splits) parts.push_back(split(random.between(2, 6), {random.between(1, 3), random.between(1, 2)}));
    return job(random.between(2, 25), std::move(parts), {.not_before = at(10), .deadline = at(horizon)});
  }

  std::map<std::string, std::vector<std::vector<Span>>> busy;
};

TEST_F(BruteForce, AgreesOnEveryWindowTheChosenStartAndTheFewestShares) {
  for (std::uint64_t seed = 1; seed <= 25; ++seed) {
    SeededRandom random(seed);
    make_busy(random);
    for (int number = 0; number < 12; ++number) {
      SCOPED_TRACE(fmt::format("seed {}, job {}", seed, number));
      const bool splits = number % 3 == 0;
      const JobSpec spec = random_job(random, splits);
      const auto expected = all_windows(spec);
      if (!splits) {
        ASSERT_EQ(windows(spec), expected);
      }
      if (expected.empty()) {
        ASSERT_FALSE(refusal(spec).empty());
        continue;
      }
      const JobId id = submit(spec);
      ASSERT_EQ(booking(id).first, expected.front().first);
      ASSERT_EQ(std::ssize(view(id).parts), fits(spec, booking(id)));
      perform(client::Cancel{id});
    }
  }
}

TEST_F(Scenario, ASplitPartLeavesRoomForAnother) {
  open({{.name = "alpha", .nodes = 5}, {.name = "beta", .nodes = 4}});
  std::vector parts{part("", 6), part("", 3)};
  for (PartSpec& each : parts) each.split = Split{2, 2};
  EXPECT_TRUE(reaches(submit(job(10, parts)), running, 5s));
}

}  // namespace
}  // namespace tutti::testbed

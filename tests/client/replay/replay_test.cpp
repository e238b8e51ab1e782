#include <gmock/gmock.h>

#include <random>

#include "client/replay/holds_comparison.hpp"
#include "client/replay/plot.hpp"
#include "client/replay/replay.hpp"

namespace tutti::replay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::chrono_literals;

// The second job needs the whole cluster. The third job would end before the first job's estimate, so it can
// be backfilled, and the fourth would not.
std::vector<LoggedCluster> four_jobs() {
  return {
      {"a", {4, {{1, 0s, 2, 100s, 80s}, {2, 1s, 4, 50s, 50s}, {3, 2s, 1, 30s, 30s}, {4, 3s, 1, 200s, 20s}}}}};
}

TEST(Replay, FcfsLetsNoJobOvertake) {
  EXPECT_THAT(run_replay(four_jobs(), {QueuePolicy::fcfs}).waits, ElementsAre(0s, 79s, 128s, 127s));
}

TEST(Replay, EasyBackfillsOnlyWhatDelaysNoReservation) {
  const ReplayResult result = run_replay(four_jobs(), {QueuePolicy::easy});
  EXPECT_THAT(result.waits, ElementsAre(0s, 79s, 0s, 127s));
  EXPECT_DOUBLE_EQ(result.total.mean_wait, 51.5);
  EXPECT_DOUBLE_EQ(result.total.mean_bounded_slowdown, (1 + 129.0 / 50 + 1 + 147.0 / 20) / 4);
  EXPECT_DOUBLE_EQ(result.total.utilisation, 410.0 / (4 * 150));
}

TEST(Replay, AClustersUtilisationIsOverItsOwnLogsTime) {
  const std::vector<LoggedCluster> clusters{{"brief", {4, {{1, 0s, 4, 100s, 100s}}}},
                                            {"long", {4, {{1, 9000s, 4, 100s, 100s}}}}};
  const ReplayResult result = run_replay(clusters, {QueuePolicy::easy, 1});
  EXPECT_EQ(result.clusters[0].cross.jobs, 2);
  EXPECT_DOUBLE_EQ(result.clusters[0].all.utilisation, 0.5);
}

TEST(Replay, AFederationIsRepeatableAndNeverOverfull) {
  std::mt19937 random(1);
  std::vector<LoggedCluster> clusters{{"a", {8}}, {"b", {3}}};
  for (auto& [name, log] : clusters) {
    for (std::int64_t number = 0; number < 40; ++number) {
      const Seconds run{1 + random() % 100};
      log.jobs.push_back(
          {number, Seconds{20 * number}, 1 + static_cast<std::int64_t>(random()) % log.nodes, 2 * run, run});
    }
  }
  const ReplayOptions options{QueuePolicy::conservative, 0.3, 7};
  const ReplayResult result = run_replay(clusters, options);
  EXPECT_EQ(result.waits, run_replay(clusters, options).waits);
  EXPECT_EQ(result.total.jobs, 80);
  EXPECT_GT(result.clusters[0].cross.jobs, 0);
  EXPECT_EQ(result.clusters[0].cross_with_few_windows.value().jobs, result.clusters[0].cross.jobs);
  EXPECT_EQ(result.clusters[1].alone.value().jobs, 40);
  EXPECT_THAT(waits_as_svg(result), HasSubstr("jobs across clusters"));

  std::map<std::pair<std::size_t, Seconds>, std::int64_t> changes;
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    const auto& [logged, parts] = result.jobs[index];
    for (const auto& [cluster, nodes] : parts) {
      changes[{cluster, logged.submitted + result.waits[index]}] += nodes;
      changes[{cluster, logged.submitted + result.waits[index] + logged.run}] -= nodes;
    }
  }
  for (std::int64_t busy = 0; const auto& [place, change] : changes) {
    busy += change;
    EXPECT_LE(busy, clusters[place.first].log.nodes);
  }
}

// Keeps 16 nodes about two thirds busy, with jobs that use half of their estimates.
LoggedCluster busy_cluster(const std::string& name, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  LoggedCluster cluster{name, {16}};
  for (std::int64_t number = 0; number < 1500; ++number) {
    const Seconds estimate{600 + random() % 14'400};
    cluster.log.jobs.push_back({number, Seconds{1300 * number + random() % 1300},
                                1 + static_cast<std::int64_t>(random() % 7), estimate,
                                Seconds{1 + random() % estimate.count()}});
  }
  return cluster;
}

TEST(OwnQueues, ASitesSchedulerBackfillsAsEasyDoes) {
  const auto clusters = four_jobs();
  EXPECT_THAT(simulate(clusters, make_workload(clusters, 0, 1), {.holds = SiteHolds{}}).waits,
              ElementsAre(0s, 79s, 0s, 127s));
}

TEST(OwnQueues, TimedPlaceholdersWaitAndIdleLessThanUntimedOnesAndKeepToTheirBudget) {
  const std::vector clusters{busy_cluster("a", 1), busy_cluster("b", 2)};
  const auto results = compare_holds(clusters, {}, {{{.percent = 10}}, AddedJobs{8, 1h, 12h}});
  ASSERT_EQ(results.size(), 4);
  const auto& [untimed, timed, budgeted, reserved] = std::tie(results[0], results[1], results[2], results[3]);
  EXPECT_EQ(untimed.jobs, 45);
  EXPECT_LT(timed.mean_wait, untimed.mean_wait);
  EXPECT_LT(timed.idle_share, untimed.idle_share / 2);
  EXPECT_GT(budgeted.idle_share, 0);
  EXPECT_LT(budgeted.idle_share, 0.05);  // the budget is shared by two parts
  EXPECT_LT(reserved.mean_wait, timed.mean_wait);
  EXPECT_EQ(reserved.idle_share, 0);
}

}  // namespace
}  // namespace tutti::replay

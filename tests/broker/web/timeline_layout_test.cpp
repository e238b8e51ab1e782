#include "broker/web/timeline_layout.hpp"

#include <gmock/gmock.h>

namespace tutti::web {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr Interval four_minutes{Time{0s}, Time{240s}};

std::vector<ClusterView> two_clusters() {
  return {{.name = "alpha", .size = {4, 16}}, {.name = "beta", .size = {4, 16}}};
}

JobView job_on(std::int64_t id, const std::vector<std::string>& clusters, Seconds from, Seconds to) {
  JobView job{.id = JobId{id}};
  for (const std::string& cluster : clusters)
    job.parts.push_back({.cluster = cluster,
                         .state = JobState::reserved,
                         .start = Time{from},
                         .end = Time{to},
                         .size = {1, 4}});
  return job;
}

TEST(TimelineLayout, GivesEachColumnItsMeanUse) {
  auto clusters = two_clusters();
  clusters[1].drains = {{"b[0-1]", {Time{60s}, never}}, {"b[1-2]", {Time{120s}, Time{180s}}}};
  const std::vector<LoadView> load{{"beta", {Time{0s}, Time{120s}}, 3}};
  const TimelineLayout layout(four_minutes, 4, clusters, load,
                              std::vector{job_on(1, {"alpha", "alpha"}, 30s, 999s)});
  EXPECT_THAT(layout.lanes()[0].booked, ElementsAre(25, 50, 50, 50));
  EXPECT_THAT(layout.lanes()[1].drained, ElementsAre(0, 50, 75, 50));
  EXPECT_THAT(layout.lanes()[1].site, ElementsAre(75, 25, 0, 0));
}

TEST(TimelineLayout, DrawsAllOfAJobsPartsOrNone) {
  TimelineLayout layout(four_minutes, 4, two_clusters(), {}, {});
  for (std::size_t row = 0; row < TimelineLayout::most_rows; ++row)
    layout.draw(job_on(1, {"beta"}, 0s, 120s));
  layout.draw(job_on(2, {"alpha", "beta"}, 60s, 180s));
  layout.draw(job_on(3, {"alpha", "beta"}, 120s, 121s));
  EXPECT_EQ(layout.jobs().size(), TimelineLayout::most_rows + 1);
  EXPECT_EQ(layout.jobs().back().id, JobId{3});
  EXPECT_EQ(layout.lanes()[0].rows, 1);
  EXPECT_EQ(layout.lanes()[0].hidden, 1);
}

TEST(TimelineLayout, DrawsWhatRanAndMarksWhatIsEstimated) {
  JobView job = job_on(1, {"alpha", "alpha", "beta"}, 0s, 200s);
  job.parts[0].state = job.parts[1].state = JobState::cancelled;
  job.parts[0].finished = Time{50s};
  for (PartView& part : job.parts) part.guarantee = Guarantee::estimated;
  TimelineLayout layout(four_minutes, 4, two_clusters(), {}, {});
  layout.draw(job);
  const auto& bars = layout.jobs().at(0).bars;
  ASSERT_EQ(bars.size(), 2);
  EXPECT_EQ(bars[0].end, Time{50s});
  EXPECT_FALSE(bars[0].estimated);
  EXPECT_TRUE(bars[1].estimated);
}

}  // namespace
}  // namespace tutti::web

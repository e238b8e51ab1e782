#include "agent/backends/batch/booking_schedule.hpp"

#include <gmock/gmock.h>

#include "agent/backends/batch/epilog_estimate.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr Time noon{1'000'000s};

struct PartTime {
  std::string ranks;
  Seconds from;
  Seconds until;
};

// A job begins 10 s early, and its reservation lasts 40 s beyond its end.
BookingSchedule schedule_of(const std::vector<PartTime>& extensions, const SiteTiming& timing,
                            Seconds grace = 0s) {
  BookingSpec booking{.grace = grace};
  DesiredBooking desired;
  std::vector<Ranks> ranks;
  for (const auto& [idset, from, until] : extensions) {
    booking.parts.push_back({.interval = {noon + from, noon + until}, .grant = {.ranks = idset}});
    desired.parts.push_back({noon + until});
    ranks.push_back(parse_idset(idset));
  }
  desired.spec = std::make_shared<BookingSpec>(std::move(booking));
  return {desired, std::move(ranks), {.overhead = {.early = 10s}}, timing};
}

TEST(BookingSchedule, AReservationOpensInTimeForTheSitesLastJobToGoAndCoversTheWholeGrace) {
  const BookingSchedule schedule = schedule_of({{"0", 0s, 100s}}, {.overrun = 60s, .epilog = 20s}, 120s);
  EXPECT_EQ(schedule.groups.at(0).opens, noon - 90s);
  EXPECT_EQ(schedule.groups.at(0).interval, (Interval{noon - 10s, noon + 230s}));
  EXPECT_EQ(schedule.parts.at(0).limit, 230s);
}

TEST(BookingSchedule, ReservesNoMoreThanWasBookedWhereReservationsCanOverlap) {
  const auto groups =
      schedule_of({{"0", 0s, 10s}, {"0", 0s, 20s}, {"0-1", 20s, 30s}, {"2", 0s, 10s}}, {}).groups;
  ASSERT_EQ(groups.size(), 3U);
  EXPECT_THAT(groups[0].parts, ElementsAre(0, 1));
  EXPECT_THAT(groups[0].ranks, ElementsAre(0));
  EXPECT_TRUE(groups[0].overlaps_sibling && groups[1].overlaps_sibling);
  EXPECT_FALSE(groups[2].overlaps_sibling);
}

TEST(BookingSchedule, OtherwiseJoinsPartsThatMeetEvenThroughAThirdAndPutsStagesOneAfterAnother) {
  const BookingSchedule schedule =
      schedule_of({{"0", 0s, 10s}, {"1", 0s, 10s}, {"0-1", 5s, 100s}, {"0", 100s, 200s}},
                  {.reservation_kind = ReservationKind::allocation});
  ASSERT_EQ(schedule.groups.size(), 2U);
  EXPECT_THAT(schedule.groups[0].parts, ElementsAre(0, 1, 2));
  EXPECT_EQ(schedule.groups[1].opens, schedule.groups[0].interval.end);
}

TEST(BookingSchedule, LetsAFollowerInBeforeThePartAheadOfItLeaves) {
  const BookingSchedule schedule = schedule_of({{"0", 0s, 100s}, {"0", 130s, 200s}, {"1", 130s, 200s}},
                                               {.reservation_kind = ReservationKind::allocation});
  EXPECT_EQ(schedule.parts[1].begin, noon + 97s);
  EXPECT_EQ(schedule.parts[1].begin + schedule.parts[1].limit, noon + 230s);
  EXPECT_EQ(schedule.parts[2].begin, noon + 120s);
}

TEST(EpilogEstimate, IsAMinuteUntilOneHasBeenSeenWhole) {
  EpilogEstimate estimate;
  estimate.observe({20s, true});
  EXPECT_EQ(estimate.allowance(), 60s);
  estimate.observe({8s});
  EXPECT_EQ(estimate.allowance(), 12s);
  estimate.observe({20s, true});
  estimate.observe({4s});
  EXPECT_EQ(estimate.allowance(), 27s);
}

}  // namespace
}  // namespace tutti::agent

#include "agent/backends/batch/timetable.hpp"

#include <gmock/gmock.h>

#include "agent/backends/batch/epilog.hpp"
#include "core/model/idset.hpp"

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr Time noon{1'000'000s};

struct Stretch {
  std::string ranks;
  Seconds from;
  Seconds until;
};

// A job begins 10 s early, and its reservation lasts 40 s beyond its end.
Timetable timetable_of(const std::vector<Stretch>& stretches, const SiteTiming& timing, Seconds grace = 0s) {
  BookingSpec contract{.grace = grace};
  DesiredBooking wish;
  std::vector<Ranks> ranks;
  for (const auto& [idset, from, until] : stretches) {
    contract.parts.push_back({.interval = {noon + from, noon + until}, .grant = {.ranks = idset}});
    wish.parts.push_back({noon + until});
    ranks.push_back(parse_idset(idset));
  }
  wish.contract = std::make_shared<BookingSpec>(std::move(contract));
  return {wish, std::move(ranks), {.overhead = {.early = 10s}}, timing};
}

TEST(Timetable, AReservationOpensInTimeForTheSitesLastJobToGoAndCoversTheWholeGrace) {
  const Timetable timetable = timetable_of({{"0", 0s, 100s}}, {.overrun = 60s, .epilog = 20s}, 120s);
  EXPECT_EQ(timetable.parties.at(0).opens, noon - 90s);
  EXPECT_EQ(timetable.parties.at(0).interval, (Interval{noon - 10s, noon + 230s}));
  EXPECT_EQ(timetable.parts.at(0).limit, 230s);
}

TEST(Timetable, ReservesNoMoreThanWasBookedWhereReservationsCanOverlap) {
  const auto parties =
      timetable_of({{"0", 0s, 10s}, {"0", 0s, 20s}, {"0-1", 20s, 30s}, {"2", 0s, 10s}}, {}).parties;
  ASSERT_EQ(parties.size(), 3U);
  EXPECT_THAT(parties[0].parts, ElementsAre(0, 1));
  EXPECT_THAT(parties[0].ranks, ElementsAre(0));
  EXPECT_TRUE(parties[0].overlaps_sibling && parties[1].overlaps_sibling);
  EXPECT_FALSE(parties[2].overlaps_sibling);
}

TEST(Timetable, OtherwiseJoinsPartsThatMeetEvenThroughAThirdAndPutsStagesOneAfterAnother) {
  const Timetable timetable =
      timetable_of({{"0", 0s, 10s}, {"1", 0s, 10s}, {"0-1", 5s, 100s}, {"0", 100s, 200s}},
                   {.admission_ends_reservation = true});
  ASSERT_EQ(timetable.parties.size(), 2U);
  EXPECT_THAT(timetable.parties[0].parts, ElementsAre(0, 1, 2));
  EXPECT_EQ(timetable.parties[1].opens, timetable.parties[0].interval.end);
}

TEST(Timetable, LetsAFollowerInBeforeThePartAheadOfItLeaves) {
  const Timetable timetable = timetable_of({{"0", 0s, 100s}, {"0", 130s, 200s}, {"1", 130s, 200s}},
                                           {.admission_ends_reservation = true});
  EXPECT_EQ(timetable.parts[1].begin, noon + 97s);
  EXPECT_EQ(timetable.parts[1].begin + timetable.parts[1].limit, noon + 230s);
  EXPECT_EQ(timetable.parts[2].begin, noon + 120s);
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

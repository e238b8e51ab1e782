#include "core/formats/quantities.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "core/formats/timestamps.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using test::input_error_of;
using testing::HasSubstr;

TEST(Durations, TakeFluxsSlurmsAndEverydaySpellings) {
  for (const auto* text :
       {"5400s", "90m", "1.5h", "1h30m", "1H 30M", " 90 minutes ", "01:30:00", "90:00", "0-1:30", "5.4e3s"}) {
    EXPECT_EQ(parse_duration(text), 90min) << text;
  }
  EXPECT_EQ(parse_duration("1-12"), 36h);
  EXPECT_EQ(parse_duration("1.1h"), 66min);
  EXPECT_EQ(parse_duration("1ms"), 1s);
  EXPECT_EQ(parse_duration("UNLIMITED"), forever);
  EXPECT_EQ(parse_fine_duration("0.25ms"), 250us);
}

TEST(Durations, LeaveABareNumberToTheCaller) {
  EXPECT_THAT(input_error_of([] { parse_duration("30"); }), HasSubstr("30s or 30m"));
  EXPECT_EQ(parse_duration("30", BareNumber::minutes), 30min);
  EXPECT_EQ(parse_duration("30", BareNumber::seconds), 30s);
}

TEST(Durations, RefuseNonsense) {
  for (const auto* text : {"", "h", "-5s", "1h30", "1x", "nan", "1,5h", "1:2:3:4", "1e30d", "1h-5m"}) {
    EXPECT_THROW(parse_duration(text), InputError) << text;
  }
}

TEST(Times, TakeEverySpellingOfOneMoment) {
  for (const auto* text :
       {"2027-01-08T18:00:00Z", "2027-01-08t18:00z", "2027-01-08 19:00:00 +01:00", "2027-01-08T13:00:00-0500",
        "2027-01-08T18:00:00.000Z", "20270108T180000Z", "2027/01/08 18:00 UTC", "1799431200"}) {
    EXPECT_EQ(parse_time(text, {}), Time{1799431200s}) << text;
  }
}

TEST(Times, RoundWhatIsRelativeUp) {
  EXPECT_EQ(parse_time("now", Instant{1001ms}), Time{2s});
  EXPECT_EQ(parse_time("+1m", Instant{1001ms}), Time{62s});
}

TEST(Times, AreLocalWithoutAZoneAndNeverGuessedAtAClockChange) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  EXPECT_EQ(parse_time("2027-01-08 19:00", {}), parse_time("2027-01-08T18:00Z", {}));
  EXPECT_EQ(parse_time("2027-07-08", {}), parse_time("2027-07-07T22:00Z", {}));
  EXPECT_THAT(input_error_of([] { parse_time("2027-10-31T02:30", {}); }), HasSubstr("twice"));
  EXPECT_THAT(input_error_of([] { parse_time("2027-03-28T02:30", {}); }), HasSubstr("skipped"));
  unsetenv("TZ");
}

TEST(Times, RefuseWhatIsImpossibleOrAmbiguous) {
  for (const auto* text : {"2027-02-30", "01/02/2027", "27-01-02", "20270108", "2027-01-08T25:00", "+inf",
                           "soon", "1799431200000"}) {
    EXPECT_THROW(parse_time(text, {}), InputError) << text;
  }
}

TEST(Amounts, CountMemoryInPowersOfTwoAndBandwidthInPowersOfTen) {
  for (const auto* text : {"2048", "2G", "2 GB", "2gib", "2048M"})
    EXPECT_EQ(parse_memory_mb(text), 2048) << text;
  for (const auto* text : {"8Gb/s", "8 Gbps", "1GB/s", "8000Mbit/s"})
    EXPECT_EQ(parse_bandwidth(text), 8'000'000'000) << text;
  EXPECT_THROW(parse_memory_mb("lots"), InputError);
  EXPECT_THROW(parse_bandwidth("10"), InputError);
}

}  // namespace
}  // namespace tutti

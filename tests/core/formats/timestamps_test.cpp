#include "core/formats/timestamps.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::HasSubstr;

// It is 15:00 in central Europe, and the clocks go forward in the coming night.
class SpokenTimes : public testing::Test {
 protected:
  void SetUp() override { setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1); }
  void TearDown() override { unsetenv("TZ"); }

  static Time at(std::string_view text, WhichDay which = {}) {
    return parse_time(text, parse_time("2027-03-27T14:00Z", {}), which);
  }
  static std::string error_of(std::string_view text) {
    return test::input_error_of([&] { at(text); });
  }
};

TEST_F(SpokenTimes, ATimeOfDayIsTheNextSuchTime) {
  for (const auto* text : {"16:00", "16:00:00", "4pm", "4:00 PM", "15:00 UTC"})
    EXPECT_EQ(at(text), at("2027-03-27T15:00Z")) << text;
  EXPECT_EQ(at("14:00"), at("2027-03-28T12:00Z"));
  EXPECT_EQ(at("noon"), at("2027-03-28T10:00Z"));
  EXPECT_EQ(at("midnight"), at("2027-03-27T23:00Z"));
  EXPECT_EQ(at("12am"), at("midnight"));
}

TEST_F(SpokenTimes, ATimeOfDayCanLookBackOrFollowAStart) {
  EXPECT_EQ(at("14:00", WhichDay::past()), at("2027-03-27 14:00"));
  EXPECT_EQ(at("16:00", WhichDay::past()), at("2027-03-26 16:00"));
  EXPECT_EQ(at("16:00", WhichDay::after(at("14:00"))), at("2027-03-28 16:00"));
  EXPECT_EQ(at("tomorrow", WhichDay::after(at("2027-05-01"))), at("2027-03-28"));
}

TEST_F(SpokenTimes, ADayIsItsStartUnlessATimeIsGiven) {
  EXPECT_EQ(at("yesterday"), at("2027-03-26"));
  EXPECT_EQ(at("today"), at("2027-03-27"));
  for (const auto* text : {"tomorrow 14:00", "Tomorrow at 2pm", "14:00 tomorrow"})
    EXPECT_EQ(at(text), at("2027-03-28T12:00Z")) << text;
}

TEST_F(SpokenTimes, ADurationCanCountBack) {
  for (const auto* text : {"-7d", "now-7d", "now - 1w", "7 days ago"})
    EXPECT_EQ(at(text), at("2027-03-20T14:00Z")) << text;
  EXPECT_THAT(error_of("-9999w"), HasSubstr("before the year 1970"));
  EXPECT_THAT(error_of("-inf"), HasSubstr("before the year 1970"));
}

TEST_F(SpokenTimes, WhatHasTwoMeaningsIsRefusedWithTheCause) {
  EXPECT_THAT(error_of("01/02/2027"), HasSubstr("the day and the month"));
  EXPECT_THAT(error_of("next Monday"), HasSubstr("which week"));
  EXPECT_THAT(error_of("7d"), HasSubstr("write +7d for later, or -7d for earlier"));
  EXPECT_THAT(error_of("-7"), HasSubstr("has no unit"));
  EXPECT_THAT(error_of("tomorrow midnight"), HasSubstr("a midnight at each end"));
  EXPECT_THAT(error_of("02:30"), HasSubstr("is skipped"));
  for (const auto* text : {"25:00", "14:00pm", "tomorrow 2", "today tomorrow", "2027-02-30", ""})
    EXPECT_THAT(error_of(text), HasSubstr("is not a time")) << text;
}

TEST_F(SpokenTimes, ALogsTimesDoNotDependOnTheReadersZone) {
  EXPECT_EQ(parse_logged_time("2027-03-28T02:30:00"), at("2027-03-28T02:30Z"));
}

}  // namespace
}  // namespace tutti

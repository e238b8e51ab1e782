#include <gmock/gmock.h>

#include "core/report/json.hpp"
#include "core/report/timeline.hpp"

namespace tutti::report {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

TEST(Json, ShowsWhatIsUnknownAsNull) {
  EXPECT_EQ(json_of(Blocker{.code = OpenEnum<ReasonCode>::from_wire("busy"), .until = Time{5s}}),
            R"({"part":null,"cluster":null,"code":"busy","detail":null,"until":5})");
  EXPECT_THAT(json_of(client::Windows{}),
              HasSubstr(R"({"earliest":null,"longest":null,"windows":[],"exact":true)"));
  EXPECT_THAT(json_of(client::Windows{.windows = {{Time{1s}, Time{2s}}, {Time{3s}, never}}}),
              HasSubstr(R"({"earliest":{"start":1,"end":2},"longest":{"start":3,"end":null})"));
}

TEST(Json, KeepsAnEmptyVariableOrLog) {
  EXPECT_EQ(json_of(Variables{{"a", ""}, {"b", "x"}}), R"({"a":"","b":"x"})");
}

TEST(Json, StaysValidWhateverAJobIsCalled) {
  EXPECT_EQ(load_json(json_of(JobView{.name = "a\"\n\x1b"}), "").at("name").text, "a\"\n\x1b");
  EXPECT_EQ(load_json(json_of(JobView{.name = "caf\xe9"}), "").at("name").text, "caf\\xe9");
}

Timeline two_clusters() {
  const auto booking = [](int job, const char* part, const char* cluster, Seconds from, Seconds until) {
    return BookingView{.job = JobId{job},
                       .part = part,
                       .cluster = cluster,
                       .interval = {Time{from}, Time{until}},
                       .size = {.cores = 4}};
  };
  return {.span = {Time{0s}, Time{24s}},
          .clusters = {{.name = "alpha", .up = true, .size = {2, 8}}, {.name = "beta", .size = {2, 8}}},
          .bookings = {booking(1, "a", "alpha", 0s, 12s), booking(2, "sea", "alpha", 8s, 16s),
                       booking(2, "<i>", "beta", 8s, 16s)},
          .load = {{"beta", {Time{20s}, never}, 2}},
          .windows = {{Time{16s}, Time{20s}}}};
}

TEST(Timeline, LinesUpAJobsParts) {
  EXPECT_THAT(draw_text(two_clusters(), 40, false), testing::EndsWith(R"(
alpha           ▄▄▄▄▄▄▄▄████▄▄▄▄········
                [1 a=======]
                        [2 sea=]
beta (down)     ········▄▄▄▄▄▄▄▄····████
  site          ····················████
                        [2 ?i?=]
windows                         [4s]
)"));
}

TEST(Timeline, ShowsNoPartOfAnIdThatDoesNotFit) {
  Timeline timeline = two_clusters();
  timeline.bookings[1].job = JobId{1'000'009};
  EXPECT_THAT(draw_text(timeline, 40, false), HasSubstr(" [======]\nbeta"));
}

TEST(Timeline, KeepsNamesOutOfTheMarkup) {
  EXPECT_THAT(draw_svg(two_clusters()), testing::AllOf(HasSubstr(">2 sea</text>"), Not(HasSubstr("<i>"))));
  EXPECT_THAT(draw_svg(two_clusters(), "some are left out"), HasSubstr(">some are left out</text>"));
}

}  // namespace
}  // namespace tutti::report

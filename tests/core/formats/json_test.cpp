#include "core/formats/json.hpp"

#include <gmock/gmock.h>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::StartsWith;

TEST(Json, RefusesWhatIsNotJson) {
  for (const auto* text : {"", "{", "{a: 1}", R"({"a": 1} {})", R"({"a": tru})", R"({"a": nul})",
                           R"({"a": 1x})", R"({"a": [1,]})"}) {
    EXPECT_THAT(test::input_error_of([&] { load_json(text, "f"); }), StartsWith("f:1: not valid JSON"))
        << text;
  }
}

TEST(Json, StringsAreEscaped) { EXPECT_EQ(json_string("a\"\\\n"), R"("a\"\\\u000a")"); }

}  // namespace
}  // namespace tutti

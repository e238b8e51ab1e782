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

TEST(Json, AByteThatIsNotUtf8ChangesNothingAroundIt) {
  const Value read = load_json("[" + json_string("\xc3\xa9\n\xff\t\xe2\x82\n\xe2") + "]", "f");
  EXPECT_EQ(read.items.at(0).text, "\xc3\xa9\n\\xff\t\\xe2\\x82\n\\xe2");
}

}  // namespace
}  // namespace tutti

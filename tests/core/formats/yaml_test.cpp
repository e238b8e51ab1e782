#include "core/formats/yaml.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/formats/json.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

std::string yaml_error(std::string_view text) {
  return test::input_error_of([&] { load_yaml(text, "f"); });
}

TEST(Yaml, KeepsScalarsAsTheyWereWritten) {
  EXPECT_EQ(to_json(load_yaml("a: 010\nb: no\nc: '4'\nd: 4.5\ne: ~\nf: True\n", "f")),
            R"({"a":"010","b":"no","c":"4","d":4.5,"e":null,"f":true})");
}

TEST(Yaml, ValuesKnowTheirLinesInBothSyntaxes) {
  for (const auto* text : {"\r\na:\r\n  b: x\r\n", "{\n\t\"a\": {\n\t\t\"b\": \"x\"}}"}) {
    EXPECT_EQ(test::input_error_of([&] { (void)load_yaml(text, "f").at("a").at("b").as_integer(1, 9); }),
              "f:3: 'b' must be a whole number from 1 to 9, but is 'x'");
  }
}

TEST(Yaml, ReadsJsonsSurrogatePairsAndFlowStyle) {
  EXPECT_EQ(load_yaml(R"({"a": "\ud83c\udfbb"})", "f").at("a").text, "\xF0\x9F\x8E\xBB");
  EXPECT_EQ(load_yaml("{a: 1}", "f").at("a").as_integer(), 1);
}

TEST(Yaml, ExpandsAliasesAndMerges) {
  EXPECT_EQ(to_json(load_yaml("- &base {a: 1, b: 2}\n- {<<: *base, b: 3}\n", "f")),
            R"([{"a":1,"b":2},{"b":3,"a":1}])");
}

TEST(Yaml, RefusesWhatWouldLoseInput) {
  EXPECT_THAT(yaml_error("a: 1\nb: 2\na: 3\n"), StartsWith("f:3: the key 'a' appears twice"));
  EXPECT_THAT(yaml_error(R"({"a": 1, "a": 2})"), HasSubstr("appears twice"));
  EXPECT_THAT(yaml_error("a: 1\n---\nb: 2\n"), StartsWith("f:3: a second document"));
  EXPECT_THAT(yaml_error("a: \"open\nb: 2\n"), HasSubstr("quoted scalar from line 1"));
  EXPECT_THAT(yaml_error("a:\n\tb: 1\n"), HasSubstr("indent with spaces"));
  EXPECT_THAT(yaml_error("a:\u00A01\nb: 2\n"), HasSubstr("line 1 has a no-break space"));
}

TEST(Yaml, BoundsDepthAndAliases) {
  EXPECT_THAT(yaml_error(std::string(5000, '[')), HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(yaml_error("&a [*a]"), HasSubstr("no finished anchor"));
  std::string bomb = "- &a0 [x, x]\n";
  for (int level = 1; level < 40; ++level) bomb += fmt::format("- &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  EXPECT_THAT(yaml_error(bomb), HasSubstr("too large"));
}

}  // namespace
}  // namespace tutti

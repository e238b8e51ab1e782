#include "core/formats/toml.hpp"

#include <gmock/gmock.h>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

TEST(Toml, KeepsTheFilesOrderAndLines) {
  const auto file =
      load_toml("[banks.zoology]\r\nshares = 0x10\r\n[banks.art]\r\nsince = 2027-01-08T18:00:00Z\r\n", "f");
  const auto& banks = file.at("banks").items;
  EXPECT_EQ(banks[0].at("shares").as_integer(), 16);
  EXPECT_EQ(banks[1].at("since").text, "2027-01-08T18:00:00Z");
  EXPECT_EQ(banks[1].at("since").place(), "f:4");
}

TEST(Toml, PointsAtBadSyntaxAndMisspeltKeys) {
  EXPECT_THAT(test::input_error_of([] { load_toml("a = 1\nb = \n", "f"); }), testing::StartsWith("f:2: "));
  EXPECT_EQ(test::input_error_of([] { allow_keys(load_toml("\nKey_File = 1", "f"), {"state", "key-file"}); }),
            "f:2: unknown key 'Key_File'; did you mean 'key-file'?");
}

TEST(Toml, ReadsBackAnyTextThatItQuoted) {
  const std::string text = "a \"b\" \\ \n\t# é";
  EXPECT_EQ(load_toml("x = " + toml_string(text), "f").at("x").text, text);
}

}  // namespace
}  // namespace tutti

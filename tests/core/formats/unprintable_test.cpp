#include "core/formats/unprintable.hpp"

#include <gtest/gtest.h>

#include "core/formats/json.hpp"

namespace tutti {
namespace {

TEST(JsonForATerminal, HasTheSameValueWithoutControlOrDirectionCharacters) {
  const std::string text = "é海🌊 \\\x7f\u009b\u061c\u200f\u202e\u202c\u2066\u2069\u2028\U000e0041";
  const auto json = escape_unprintable("[" + json_string(text) + "]\n");
  EXPECT_EQ(
      json,
      "[\"é海🌊 \\\\\\u007f\\u009b\\u061c\\u200f\\u202e\\u202c\\u2066\\u2069\\u2028\\udb40\\udc41\"]\n");
  EXPECT_EQ(load_json(json, "").items.at(0).text, text);
}

}  // namespace
}  // namespace tutti

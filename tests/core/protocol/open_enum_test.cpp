// Reason codes and kinds of refusal on the wire. A later release may send words that this one does not know.
#include "core/model/open_enum.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <map>
#include <string>

#include "core/protocol/client.hpp"
#include "core/protocol/codec.hpp"
#include "core/protocol/reason_code.hpp"
#include "core/protocol/views.hpp"

namespace tutti {
namespace {

using TextFields = std::map<std::string, std::string>;

template <class Enum>
void expect_no_enumerator(const OpenEnum<Enum>& value) {
  EXPECT_FALSE(value.known());
  for (std::size_t index = 0; index < words(Enum{}).size(); ++index)
    EXPECT_FALSE(value == static_cast<Enum>(index)) << words(Enum{})[index];
}

TEST(OpenEnumOnTheWire, AnUnknownReasonCodeIsPassedOnUnchanged) {
  const std::string sent = encode(TextFields{{"code", "power-cap"}, {"detail", "the site is saving power"}});
  const auto blocker = decode<Blocker>(sent);
  EXPECT_EQ(blocker.code.word(), "power-cap");
  expect_no_enumerator(blocker.code);
  EXPECT_EQ(encode(blocker), sent);
}

TEST(OpenEnumOnTheWire, AnUnknownKindOfRefusalIsPassedOnUnchanged) {
  const std::string sent = encode(TextFields{{"kind", "standby"}, {"text", "ask the other broker"}});
  const auto refusal = decode<client::Refusal>(sent);
  EXPECT_EQ(refusal.kind.word(), "standby");
  expect_no_enumerator(refusal.kind);
  EXPECT_EQ(encode(refusal), sent);
}

TEST(OpenEnumOnTheWire, EveryReasonCodeRoundTripsAsItsWord) {
  constexpr auto all_words = words(ReasonCode{});
  ASSERT_EQ(all_words.size(), static_cast<std::size_t>(ReasonCode::array_limit) + 1);
  for (std::size_t index = 0; index < all_words.size(); ++index) {
    const auto code = static_cast<ReasonCode>(index);
    const std::string sent = encode(OpenEnum<ReasonCode>{code});
    EXPECT_EQ(decode<std::string>(sent), all_words[index]);
    // A word that is listed twice would come back as the first of its two codes.
    EXPECT_EQ(decode<OpenEnum<ReasonCode>>(sent).known(), code) << all_words[index];
  }
}

}  // namespace
}  // namespace tutti

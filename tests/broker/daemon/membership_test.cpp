#include "broker/daemon/membership.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace tutti::broker {
namespace {

// Two copies of one membership, with the administrators admin and dave and the user bob, go separate ways.
class Merging : public testing::Test {
 protected:
  Merging() {
    Members first;
    for (const auto& [name, key] : {std::pair{"admin", 1}, {"dave", 2}, {"bob", 3}})
      EXPECT_FALSE(first.enroll({client::Role::user, name, key_of(key), key < 3}));
    stored = copy = {first};
  }

  static std::string key_of(int number) { return fmt::format("{:064}", number); }

  // A key of 0 revokes the user.
  void set(Membership& side, const std::string& name, int key, bool administrator = false) {
    Members members = side.members;
    members.remove(members.key_of(client::Role::user, name));
    if (key != 0) {
      EXPECT_FALSE(members.enroll({client::Role::user, name, key_of(key), administrator}));
    }
    side.change(members, side.tokens, now += Seconds{1});
  }

  // Also checks that merging again changes nothing, or the brokers would depose each other for ever.
  [[nodiscard]] std::string merged() const {
    const Membership result = stored.merged_with(copy, now);
    for (const Membership* side : {&stored, &copy, &result})
      EXPECT_TRUE(result.merged_with(*side, now).admits_the_same_as(result, now));
    std::string text;
    for (const auto& [key, member] : result.members.by_key())
      text += fmt::format("{}:{}{} ", member.name, key.back(), member.administrator ? "*" : "");
    return text;
  }

  Instant now{Seconds{1'800'000'000}};
  Membership stored;
  Membership copy;
};

TEST_F(Merging, ACopyThatIsMerelyOldChangesNothing) {
  set(stored, "bob", 0);
  set(stored, "carol", 4);
  EXPECT_EQ(merged(), "admin:1* dave:2* carol:4 ");
  copy.members = {};
  EXPECT_FALSE(copy.members.enroll({client::Role::user, "stranger", key_of(9), true}));
  EXPECT_EQ(merged(), "admin:1* dave:2* carol:4 ");
}

TEST_F(Merging, EachKeyTakesItsLatestChangeFromEitherSide) {
  set(copy, "admin", 5, true);
  set(copy, "dave", 2);
  set(copy, "bob", 0);
  set(copy, "erin", 6);
  set(stored, "carol", 4);
  EXPECT_EQ(merged(), "dave:2 carol:4 admin:5* erin:6 ");
  set(stored, "bob", 0);
  set(stored, "bob", 3);
  set(stored, "erin", 7);
  EXPECT_EQ(merged(), "dave:2 bob:3 carol:4 admin:5* erin:7 ");
}

TEST_F(Merging, AnAdministratorIsLeftIfEachSideRevokedTheOthers) {
  set(copy, "dave", 0);
  set(copy, "bob", 0);
  set(stored, "admin", 0);
  EXPECT_EQ(merged(), "dave:2* ");
}

TEST_F(Merging, RevokingATokenRevokesNoKeyThatEqualsItsHash) {
  TokenTable tokens;
  tokens.create({.hash = key_of(1)}, *copy.members.find(key_of(3)), key_of(3), Seconds{3600},
                this_second(now));
  ASSERT_NE(tokens.find(key_of(1)), nullptr);
  copy.change(copy.members, tokens, now += Seconds{1});
  stored = copy;
  copy.change(copy.members, {}, now += Seconds{1});
  EXPECT_EQ(merged(), "admin:1* dave:2* bob:3 ");
  EXPECT_EQ(stored.merged_with(copy, now).tokens, TokenTable{});
}

}  // namespace
}  // namespace tutti::broker

#include "core/members/tokens.hpp"

#include <gmock/gmock.h>

#include "core/process/files.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;

class Tokens : public testing::Test {
 protected:
  client::ReplyBody create(const std::string& token, client::CreateToken request = {}) {
    request.hash = hash_of_token(token);
    return table.create(request, alice, key, 24h, now);
  }

  std::size_t count() { return std::get<client::Tokens>(table.list({}, alice, now)).tokens.size(); }

  TokenTable read(const std::string& text) {
    replace_file(folder.path() / "tokens.toml", text, 0600);
    return TokenTable::read(folder.path() / "tokens.toml");
  }

  ScratchFolder folder;
  Member alice{.name = "alice"};
  std::string key = std::string(64, 'a');
  Time now{1000s};
  TokenTable table;
};

TEST_F(Tokens, ARepeatedRequestMakesNoSecondToken) {
  const client::Tokens first = std::get<client::Tokens>(create("tutti_one"));
  now += 1h;
  EXPECT_EQ(std::get<client::Tokens>(create("tutti_one")).tokens, first.tokens);
  EXPECT_EQ(first.tokens.at(0).expires, Time{1000s} + 24h);
  EXPECT_EQ(first.tokens.at(0).id, id_of_token("tutti_one\n"));
  key = std::string(64, 'b');
  EXPECT_TRUE(std::holds_alternative<client::Refusal>(create("tutti_one")));
}

TEST_F(Tokens, AUserHasOnlySoManyAtATime) {
  for (std::size_t number = 0; number <= TokenTable::most_a_user; ++number) create(std::to_string(number));
  EXPECT_EQ(count(), TokenTable::most_a_user);
  now += 24h;
  create("later");
  EXPECT_EQ(count(), 1);
}

TEST_F(Tokens, RevokingOneRevokesAllThatDescendFromIt) {
  create("tutti_parent");
  create("tutti_child", {.parent = id_of_token("tutti_parent")});
  create("tutti_grandchild", {.parent = id_of_token("tutti_child")});
  create("tutti_other");
  EXPECT_TRUE(std::holds_alternative<client::Refusal>(table.revoke({""}, alice)));
  table.revoke({id_of_token("tutti_parent")}, alice);
  EXPECT_EQ(count(), 1);
}

TEST_F(Tokens, TheFileKeepsAnyName) {
  create("tutti_one", {.name = "a \"b\" \\ [c] é", .read_only = true});
  EXPECT_EQ(read(table.file_text()), table);
  EXPECT_TRUE(std::holds_alternative<client::Refusal>(create("tutti_two", {.name = "a\nb"})));
}

TEST_F(Tokens, AFileOfVersionOneOpensAndALaterOneIsRefused) {
  const std::string hash = "2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b";
  const TokenTable released = read(
      "version = 1\n[tokens." + hash +
      "]\nuser = 'alice'\nkey = 'k'\nname = ''\nread-only = true\ncreated = 1\nexpires = 2\nparent = ''\n");
  ASSERT_NE(released.find(hash_of_token("secret")), nullptr);
  EXPECT_TRUE(released.find(hash)->read_only);
  EXPECT_THAT(test::input_error_of([&] { read("version = 2"); }),
              testing::HasSubstr("tokens.toml:1: a later version"));
}

}  // namespace
}  // namespace tutti

#include "core/members/members.hpp"

#include <gtest/gtest.h>

#include "core/process/files.hpp"
#include "core/process/scratch_folder.hpp"

namespace tutti {
namespace {

using client::Role;

std::string key(char digit) { return std::string(64, digit); }

Members founders() {
  Members members;
  EXPECT_FALSE(members.enroll({Role::user, "a.root", key('a'), true}));
  EXPECT_FALSE(members.enroll({Role::cluster, "alpha", key('B')}));
  return members;
}

TEST(Members, SurviveTheirFile) {
  const ScratchFolder folder;
  create_file(folder.path() / "members.toml", founders().file_text(), 0600);
  const auto members = Members::read(folder.path() / "members.toml");
  EXPECT_EQ(*members.find(key('a')), (Member{Role::user, "a.root", true}));
  EXPECT_EQ(*members.find(key('b')), (Member{Role::cluster, "alpha"}));
  EXPECT_EQ(members.find(key('c')), nullptr);
}

TEST(Members, GiveEachKeyOneOwnerAndEachOwnerOneKey) {
  auto members = founders();
  EXPECT_FALSE(members.enroll({Role::cluster, "alpha", key('b')}));
  EXPECT_TRUE(members.enroll({Role::user, "alpha", key('b')}));
  EXPECT_TRUE(members.enroll({Role::cluster, "alpha", key('c')}));
  EXPECT_TRUE(members.enroll({Role::user, "../x", key('c')}));
  EXPECT_TRUE(members.enroll({Role::user, "x", "short"}));
  EXPECT_EQ(members.file_text(), founders().file_text());
}

TEST(Members, KeepAnAdministrator) {
  auto members = founders();
  EXPECT_TRUE(members.revoke({Role::user, "a.root"}));
  EXPECT_FALSE(members.enroll({Role::user, "heir", key('c'), true}));
  EXPECT_FALSE(members.revoke({Role::user, "a.root"}));
  EXPECT_EQ(members.find(key('a')), nullptr);
}

}  // namespace
}  // namespace tutti

#include "core/model/hostlist.hpp"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Hostlist, KeepsOrderAndRepeats) {
  EXPECT_THAT(expand_hostlist("login,n[3,1-2]-ib,login"),
              ElementsAre("login", "n3-ib", "n1-ib", "n2-ib", "login"));
  EXPECT_THAT(expand_hostlist(""), ElementsAre());
  EXPECT_THAT(expand_hostlist(" a, b[1, 2]\n"), ElementsAre("a", "b1", "b2"));
}

TEST(Hostlist, EachRangeKeepsItsOwnPadding) {
  EXPECT_THAT(expand_hostlist("k[1,01,09-10,99-100]"), ElementsAre("k1", "k01", "k09", "k10", "k99", "k100"));
}

TEST(Hostlist, ANameMayHoldSeveralRanges) {
  EXPECT_THAT(expand_hostlist("r[0-1]n[8-9]"), ElementsAre("r0n8", "r0n9", "r1n8", "r1n9"));
}

TEST(Hostlist, GivesItsFirstName) {
  EXPECT_EQ(first_host("login,n[1-4]"), "login");
  EXPECT_EQ(first_host("n[007-999999]"), "n007");
  EXPECT_EQ(first_host(" r[3,1]n[08-11]-ib,a"), "r3n08-ib");
  EXPECT_EQ(first_host(""), "");
}

TEST(Hostlist, IsWrittenCompactly) {
  for (const auto* written : {"n[8-12,20]", "a,n1,b", "k[1,01-02]", "n[098-101]", "vm,vm", "[1-3]", ""}) {
    EXPECT_EQ(to_hostlist(expand_hostlist(written)), written);
  }
}

TEST(Hostlist, AnyNamesSurviveWritingAndReading) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::string> hosts(random() % 6);
    for (auto& host : hosts) {
      for (auto length = 1 + random() % 3; length > 0; --length) host += "n0019"[random() % 5];
    }
    ASSERT_EQ(expand_hostlist(to_hostlist(hosts)), hosts);
  }
}

TEST(Hostlist, SaysWhatIsWrong) {
  const auto error_for = [](std::string_view text) {
    return test::input_error_of([&] { expand_hostlist(text); });
  };
  EXPECT_THAT(error_for("n[1-4"), HasSubstr("never closed"));
  EXPECT_THAT(error_for("n1]"), HasSubstr("no ["));
  EXPECT_THAT(error_for("n[]"), HasSubstr("empty"));
  EXPECT_THAT(error_for("n[4-1]"), HasSubstr("'4-1' is not a number or a rising range"));
  EXPECT_THAT(error_for("n\x1b[0m"), HasSubstr("'n?[0m': names must be printable"));
  EXPECT_THAT(error_for("n[0-99999999999]"), HasSubstr("more than 1000000 hosts"));
  EXPECT_THAT(error_for("a[0-9999]b[0-9999]c[0-9999]"), HasSubstr("more than 1000000 hosts"));
  EXPECT_THAT(error_for("n[0-99999999999999999999]"), HasSubstr("not a number"));
  EXPECT_THAT(error_for(std::string(300, 'n')), HasSubstr("over 255 bytes"));
}

}  // namespace
}  // namespace tutti

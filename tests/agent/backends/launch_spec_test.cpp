#include "agent/backends/launch_spec.hpp"

#include <gmock/gmock.h>

#include "core/protocol/codec.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

TEST(OutputName, FillsInPatternsAndKeepsAJobsNameOutOfOtherFolders) {
  const BookingSpec booking{
      {JobId{42}}, "../up", "alice", "asmith", {test::shell_part("", {}, "n[3-4]", "3-4")}};
  EXPECT_EQ(output_name("%u/%x-%j-%5A-%N-100%%-%q%", booking, 0), "asmith/.._up-42-00042-n3-100%-%q%");
}

TEST(OutputName, StopsGrowingOnceNoFileCouldHaveIt) {
  const BookingSpec booking{
      {JobId{42}}, std::string(256, 'x'), "alice", "asmith", {test::shell_part("", {})}};
  for (const int count : {1000, 1'000'000}) {
    std::string pattern;
    for (int left = count; left > 0; --left) pattern += "%x%N";
    EXPECT_THAT(output_name(pattern, booking, 0).size(),
                testing::AllOf(testing::Ge(4096U), testing::Le(5000U)));
  }
}

// A shepherd of an earlier release may still be running when its agent has been upgraded.
TEST(PartControl, KeepsTheReleasedNameOfItsStartSignal) {
  const std::string bytes = encode(PartControl{.start_signal = StartSignal{}});
  EXPECT_THAT(bytes, testing::HasSubstr("cue"));
  EXPECT_THAT(bytes, testing::Not(testing::HasSubstr("start_signal")));
}

}  // namespace
}  // namespace tutti::agent

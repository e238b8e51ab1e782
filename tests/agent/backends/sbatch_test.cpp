// What is said to sbatch. tests/slurm has the same against a real cluster.
#include "agent/backends/slurm/sbatch.hpp"

#include <gmock/gmock.h>

#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

using testing::IsSupersetOf;

std::vector<std::string> sbatch_for(const BookedPart& part, const SbatchFacts& facts = {}) {
  return sbatch_command({.part = part, .totals = totals_of(part), .limit = Seconds{61}}, "ab", facts);
}

TEST(Sbatch, AsksForSharedCoresInTheShapeOfTheTasks) {
  BookedPart part = test::shell_part("", {}, "");
  part.demand.request = shared_cores(8, 2);
  part.launch.cores_per_task = 4;
  EXPECT_THAT(sbatch_for(part),
              IsSupersetOf({"--ntasks=2", "--cpus-per-task=4", "--gpus=2", "--time=2", "--no-requeue"}));
  EXPECT_THAT(sbatch_for(part), testing::Not(testing::Contains("--exclusive")));
}

TEST(Sbatch, KeepsAUsersTextInsideItsOwnOption) {
  BookedPart part = test::shell_part("", {}, "");
  part.launch.account = "x --uid=0";
  part.launch.sbatch_options = {{"comment", "a\n#SBATCH --reservation=theirs"}, {"overcommit", ""}};
  EXPECT_THAT(sbatch_for(part), IsSupersetOf({"--account=x --uid=0",
                                              "--comment=a\n#SBATCH --reservation=theirs", "--overcommit"}));
  for (const Variables& barred : {Variables{{"uid", "0"}}, Variables{{"comment", ""}}}) {
    part.launch.sbatch_options = barred;
    EXPECT_THROW(sbatch_for(part), SiteError);
  }
}

TEST(Sbatch, CountsAJobFilesCoresInHardwareThreadsAndLeavesAScriptsAlone) {
  BookedPart part = test::shell_part("", {}, "");
  part.demand.request = shared_cores(4);
  EXPECT_THAT(sbatch_for(part, {.cpus_per_core = 2}), IsSupersetOf({"--ntasks=4", "--cpus-per-task=2"}));
  part.launch = {.script = "#!/bin/sh", .tasks = 2, .cores_per_task = 2};
  EXPECT_THAT(sbatch_for(part, {.cpus_per_core = 2}), IsSupersetOf({"--ntasks=2", "--cpus-per-task=2"}));
}

TEST(Sbatch, AsksForAllMemoryOnlyWhereNoLimitForbidsItAndPassesOnNoResourceLimit) {
  BookedPart part = test::shell_part("", {}, "");
  part.launch.sbatch_options["propagate"] = "ALL";
  EXPECT_THAT(sbatch_for(part), IsSupersetOf({"--mem=0", "--propagate=NONE"}));
  EXPECT_THAT(sbatch_for(part, {.memory_is_limited = true}),
              testing::Not(testing::Contains(testing::StartsWith("--mem"))));
}

}  // namespace
}  // namespace tutti::agent

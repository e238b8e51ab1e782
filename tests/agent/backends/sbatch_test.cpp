// What is said to sbatch. tests/slurm has the same against a real cluster.
#include "agent/backends/slurm/sbatch.hpp"

#include <gmock/gmock.h>

#include "core/formats/script.hpp"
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

BookedPart script_part(const std::string& options) {
  std::vector<std::string> notes;
  const PartSpec read = read_script("#SBATCH " + options, "run.sh", {}, notes).parts.at(0);
  return {.demand = {.request = read.request}, .launch = read.launch};
}

TEST(Sbatch, RepeatsAScriptsOptionsInTheSitesSpellingAndAddsNone) {
  SbatchFacts facts{.cpus_per_core = 2, .gpu_type = "a100"};
  facts.spelling.learn("gpu:A100:4(S:0),NVMe:9");
  std::vector<std::string> words =
      sbatch_for(script_part("-n2 --gpus-per-task=a100:1 --gres=nvme:5 --mem-per-cpu=1G -k"), facts);
  for (const std::string& usual : sbatch_for(script_part(""))) std::erase(words, usual);
  EXPECT_THAT(words, testing::UnorderedElementsAre("--ntasks=2", "--gpus-per-task=A100:1", "--gres=NVMe:5",
                                                   "--mem-per-cpu=1024", "--no-kill"));
}

TEST(Sbatch, PassesOnOnlyThePluginOptionsThatTheSiteLists) {
  BookedPart part = script_part("--uenv=x");
  EXPECT_THAT(sbatch_for(part, {.extra_options = {"uenv"}}), testing::Contains("--uenv=x"));
  EXPECT_THROW(sbatch_for(part), SiteError);
  part.launch = {.sbatch_options = {{"mem", "0"}}};
  EXPECT_THROW(sbatch_for(part), SiteError) << "it would take more than it booked";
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

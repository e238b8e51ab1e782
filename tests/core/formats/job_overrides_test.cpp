#include <gmock/gmock.h>

#include <fstream>

#include "core/formats/job_file.hpp"
#include "core/formats/timestamps.hpp"
#include "core/process/scratch_folder.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(PartOverrides, ReachEveryPartAndItsEntriesForClusters) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "run.sh") << "#!/bin/sh\n./model \"$@\"\n";
  const auto file = read_job(R"(
parts:
  - script: run.sh
    cluster: old
    env: {A: file, B: file}
    per-cluster:
      alpha: {env: {A: alpha}, workdir: /alpha}
      beta: {command: other}
  - {cores: 1, command: watch}
)",
                             (folder.path() / "job.yaml").string(),
                             {.parts = {{"alpha", "beta"}, {{"A", "flag"}}, "/work", {"5", "two words"}}});
  const auto& model = file.job.parts[0];
  for (const Launch& launch : {model.launch, model.per_cluster.at("alpha").launch}) {
    EXPECT_EQ(launch.env, (Variables{{"A", "flag"}, {"B", "file"}}));
    EXPECT_EQ(launch.workdir, "/work");
    EXPECT_THAT(launch.arguments, ElementsAre("5", "two words"));
  }
  EXPECT_THAT(model.per_cluster.at("beta").launch.arguments, IsEmpty());
  EXPECT_EQ(file.job.parts[1].launch,
            (Launch{.command = {"sh", "-c", "watch"}, .env = {{"A", "flag"}}, .workdir = "/work"}));
  for (const auto& part : file.job.parts) EXPECT_THAT(part.clusters, ElementsAre("alpha", "beta"));
  EXPECT_THAT(file.notes, testing::Not(testing::Contains(HasSubstr(std::string(home_folder_note)))));
}

TEST(PartOverrides, NeedAScriptForArgumentsAndCountTowardsTheSize) {
  const auto error_with = [](const PartOverrides& overrides) {
    return test::input_error_of(
        [&] { read_job("parts: [{cores: 1, command: x}]", "f", {.parts = overrides}); });
  };
  EXPECT_THAT(error_with({.arguments = {"5"}}), HasSubstr("f:1: --arg is for a script, and no part has one"));
  EXPECT_THAT(error_with({.env = {{"A", std::string(5 * mebibyte, 'x')}}}), HasSubstr("limit of 4 MiB"));
}

TEST(JobTimes, ADeadlinesTimeOfDayFollowsTheStart) {
  const auto job = read_job("{start: '14:00Z', deadline: '18:00Z', parts: [{cores: 1, command: x}]}", "f",
                            {.submitter = {parse_time("2027-01-05T15:00Z", {})}})
                       .job;
  EXPECT_EQ(job.start, parse_time("2027-01-06T14:00Z", {}));
  EXPECT_EQ(job.deadline, parse_time("2027-01-06T18:00Z", {}));
}

}  // namespace
}  // namespace tutti

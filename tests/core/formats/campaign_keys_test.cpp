// The keys and directives for arrays, labels, restarts, late starts and notifications.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/formats/job_file.hpp"
#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

JobSpec job_with(const std::string& keys) {
  return read_job("duration: 1h\nparts: [{nodes: 1, command: x}]\n" + keys, "job.yaml", {}).job;
}

std::string error_with(const std::string& keys) {
  return test::input_error_of([&] { job_with(keys); });
}

TEST(ArrayIndexes, AreReadAsSlurmReadsThem) {
  for (const auto& [text, usual] :
       std::vector<std::pair<std::string, std::string>>{{"1-200%20", "1-200%20"},
                                                        {"7", "7"},
                                                        {"0-15:4", "0-12:4"},
                                                        {"0,6,16-32", "0,6,16-32"},
                                                        {"5,1-3,2,4", "1-5"},
                                                        {" [1 - 3, 9] % 2 ", "1-3,9%2"},
                                                        {"001-003%0", "1-3"}})
    EXPECT_EQ(to_text(parse_array(text)), usual);
  EXPECT_THAT(job_with("array: [3, 1, 7-8]").array->indexes(), ElementsAre(1, 3, 7, 8));
}

TEST(ArrayIndexes, ErrorsNameThePlaceAndTheCause) {
  EXPECT_THAT(error_with("array: 9-1"), HasSubstr("job.yaml:3: array: '9-1' runs backwards"));
  for (const char* text : {"1-", "1,,2", "1-5:0", "a", "1-5%x", "1..5", "1-99999999999999999999"})
    EXPECT_THAT(error_with(std::string("array: ") + text), HasSubstr("write it like 1-200%20")) << text;
  EXPECT_THAT(error_with("array: 1:30"), HasSubstr("has a step but no range"));
  EXPECT_THAT(error_with("array: 0-999999999"), HasSubstr("at most 1000000 members"));
  EXPECT_THAT(error_with("array: 1-5%2\nstart: 2031-01-01"), HasSubstr("cannot share a fixed start"));
}

TEST(CampaignKeys, HaveShortFormsAndDefaults) {
  EXPECT_EQ(job_with("restarts: {when: [Timeout, 75], max: 4}").restarts, (Restarts{true, false, {75}, 4}));
  EXPECT_EQ(job_with("restarts: {when: 'failed, 3'}").restarts, (Restarts{false, true, {3}, 10}));
  EXPECT_EQ(job_with("restarts: 2").restarts, (Restarts{true, false, {}, 2}));
  EXPECT_EQ(job_with("restarts: 0").restarts, std::nullopt);
  EXPECT_EQ(job_with("labels: {study: storm, n: 010}").labels, (Labels{{"n", "010"}, {"study", "storm"}}));
  EXPECT_EQ(job_with("labels: [a=b=c]").labels, (Labels{{"a", "b=c"}}));
  EXPECT_EQ(job_with("notify: failed").notify, (Notify{{Notify::When::failed}}));
  EXPECT_EQ(job_with("notify: {to: [a, b]}").notify, (Notify{{Notify::When::ended}, "a,b"}));
  EXPECT_TRUE(job_with("dependency: None").dependencies.empty());
  EXPECT_EQ(job_with("notify: {to: me}").notify, (Notify{{Notify::When::ended}, "me"}));
  EXPECT_THAT(job_with("dependency: afternotok:4[]:5").dependencies,
              ElementsAre(Dependency{Dependency::Kind::afternotok, JobId{4}, true},
                          Dependency{Dependency::Kind::afternotok, JobId{5}}));
}

TEST(CampaignKeys, ContradictionsAreRefused) {
  EXPECT_THAT(error_with("late-start: 5m"), HasSubstr("job.yaml:3: late-start counts from a fixed start"));
  EXPECT_THAT(error_with("late-start: 1h\nstart: 2031-01-01"), HasSubstr("shorter than duration"));
  EXPECT_THAT(error_with("restarts: 1\nstart: 2031-01-01"), HasSubstr("use not-before"));
  EXPECT_THAT(error_with("restarts: {when: 0}"), HasSubstr("an exit code from 1 to 255"));
  EXPECT_THAT(error_with("labels: {'a b': c}"), HasSubstr("a label's key is"));
  EXPECT_THAT(error_with("notify: {to: \"me\\nBcc: you\"}"), HasSubstr("must be one line"));
  EXPECT_THAT(error_with("notify: {when: runing}"), HasSubstr("running"));
}

TEST(CampaignKeys, ComeFromScriptsToo) {
  using enum Notify::When;
  const JobSpec slurm =
      read_job("#!/bin/sh\n#SBATCH -a 1-4%2 --mail-type=begin,FAIL,ARRAY_TASKS --mail-user=me\n", "s", {})
          .job;
  EXPECT_EQ(slurm.array, parse_array("1-4%2"));
  EXPECT_EQ(slurm.notify, (Notify{{running, failed}, "me", true}));
  EXPECT_THAT(slurm.parts[0].features, testing::IsEmpty());
  const JobSpec pbs = read_job("#!/bin/sh\n#PBS -J 0-8:2 -m e -o out.^array_index^\n", "s", {}).job;
  EXPECT_EQ(pbs.array, parse_array("0-8:2"));
  EXPECT_EQ(pbs.notify, (Notify{{ended}}));
  EXPECT_EQ(pbs.parts[0].launch.output, "out.%a");
}

}  // namespace
}  // namespace tutti

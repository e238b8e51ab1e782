#include "core/formats/script.hpp"

#include <gmock/gmock.h>

#include "tests/support/input_error.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

JobSpec batch_job(const std::string& options) {
  std::vector<std::string> notes;
  return read_script("#!/bin/sh\n#SBATCH " + options + "\ntrue\n", "run.sh", {}, notes);
}
ResourceRequest batch_request(const std::string& options) { return batch_job(options).parts.at(0).request; }
std::string batch_error(const std::string& options) {
  return test::input_error_of([&] { batch_job(options); });
}

TEST(Sbatch, RepeatsDoNotMultiplyWhatIsRead) {
  std::string pattern;
  for (int index = 0; index < 5000; ++index) pattern += "%x";
  EXPECT_THAT(batch_error("-J " + std::string(5000, 'n') + " -o " + pattern), HasSubstr("over 4 MiB"));

  std::vector<std::string> notes;
  read_script("#!/bin/sh\n#SBATCH --export=ALL,ALL,ALL\n", "run.sh", {}, notes);
  EXPECT_EQ(notes.size(), 1);
}

TEST(Sbatch, TakesEverySpellingOfAnOption) {
  for (const auto* options : {"-N 2", "-N2", "--nodes=2", "--nodes 2", "--nodes='2'  # two", "-HN2",
                              "\t-N 1 -N 2", "-N 1\r\n#SBATCH -N 2\r", "-N 2-2"}) {
    EXPECT_EQ(batch_request(options), whole_nodes(2)) << options;
  }
  EXPECT_EQ(batch_job("--job \"a # b\"").name, "a # b");
  EXPECT_EQ(batch_job("-t 30").duration, 30min);
  EXPECT_EQ(batch_job("--time=1-2:03").duration, 26h + 3min);
}

TEST(Sbatch, GivesWholeNodesWhereTheirNumberIsKnown) {
  EXPECT_EQ(batch_request("-N 2 --tasks-per-node=4 -c 2 --gres=gpu:2 --mem=1G"),
            whole_nodes(2, {8, 2, 1024}));
  EXPECT_EQ(batch_request("-n 9 --ntasks-per-node=4 --mem-per-cpu=100"), whole_nodes(3, {3, 0, 300}));
  EXPECT_EQ(batch_request("-N 2 --gpus=5 --cpus-per-gpu=2"), whole_nodes(2, {6, 3, 0}));
  EXPECT_EQ(batch_request("--exclusive"), whole_nodes(1));
}

TEST(Sbatch, SharesNodesOtherwise) {
  EXPECT_EQ(batch_request(""), shared_cores(1));
  EXPECT_EQ(batch_request("-n 6 -c 2 --gpus-per-task=1"), shared_cores(12, 6));
  EXPECT_EQ(minimum_size_of(batch_request("-n 8 --gpus=1")).gpus, 1);
  EXPECT_EQ(minimum_size_of(batch_request("-n 4 --gpus=6")).gpus, 6);
}

TEST(Sbatch, TurnsFeaturesAndHostsIntoConstraints) {
  using Op = Constraint::Op;
  const auto feature = [](const char* name) { return Constraint{Op::properties, {name}}; };
  EXPECT_THAT(
      batch_request("-C 'ib&(a|b)' -x n3").constraint.terms,
      ElementsAre(Constraint{Op::all, {}, {feature("ib"), {Op::any, {}, {feature("a"), feature("b")}}}},
                  Constraint{Op::negate, {}, {{Op::hostlist, {"n3"}}}}));
  EXPECT_EQ(batch_request("-w n[1-3]").resources, whole_nodes(3).resources);
}

TEST(Sbatch, CarriesHowToRun) {
  const auto job = batch_job(
      "-J tide -o %x-%j.log -A sea -D /scratch --export=NONE,A=1 --licen=x:2 --signal=B:10@90 --requeue -t "
      "60 --time-min 10");
  const auto& launch = job.parts.at(0).launch;
  EXPECT_EQ(launch.output, "tide-%j.log");
  EXPECT_EQ(launch.account, "sea");
  EXPECT_EQ(launch.workdir, "/scratch");
  EXPECT_EQ(launch.env, (Variables{{"A", "1"}}));
  EXPECT_EQ(launch.sbatch_options, (Variables{{"licenses", "x:2"}}));
  EXPECT_EQ(job.warning, (WarningSignal{"USR1", 90s}));
  EXPECT_TRUE(job.requeue);
  EXPECT_EQ(job.duration, 10min);
  EXPECT_EQ(job.max_duration, 60min);
}

TEST(Sbatch, TakesSlurmsSpellingsOfATime) {
  setenv("TZ", "UTC", 1);
  std::vector<std::string> notes;
  const auto begin = [&](const std::string& text) {
    return read_script("#SBATCH -b " + text, "", Instant{13h}, notes).not_before;
  };
  for (const auto* text :
       {"16:00", "4:00PM", "teatime", "now+3hours", "now+10800", "01/01/70-16:00", "1970-01-01T16:00:00"}) {
    EXPECT_EQ(begin(text), Time{16h}) << text;
  }
  EXPECT_EQ(begin("noon"), Time{36h});
  EXPECT_EQ(begin("tomorrow"), Time{24h});
  unsetenv("TZ");
}

TEST(Sbatch, RefusesByNameWhatItCannotHonour) {
  EXPECT_THAT(batch_error("-a 0-3"), HasSubstr("run.sh:2: --array cannot be honoured"));
  for (const std::string option : {"hetjob", "--reservation=r", "--uid=0", "--dependency=afterok:1",
                                   "--gres=fpga:1", "--constraint=[a*2]"}) {
    EXPECT_THAT(batch_error(option), HasSubstr(option.substr(0, option.find('='))));
  }
  EXPECT_THAT(batch_error("--node=2"), HasSubstr("--nodelist or --nodes"));
  EXPECT_THAT(batch_error("--partiton=x"), HasSubstr("did you mean --partition"));
  EXPECT_THAT(batch_error("-J 'open"), HasSubstr("not closed"));
}

TEST(Sbatch, StopsAtTheFirstCommandAndSaysSo) {
  std::vector<std::string> notes;
  const auto job =
      read_script("#SBATCH -N 2\r\n##SBATCH -N 3\r\necho\r\n#SBATCH -N 4\r\n", "run.sh", {}, notes);
  EXPECT_EQ(job.parts.at(0).request, whole_nodes(2));
  EXPECT_THAT(job.parts.at(0).launch.script, testing::StartsWith("#!/bin/sh\n#SBATCH -N 2\n"));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("run.sh:4")));
}

}  // namespace
}  // namespace tutti

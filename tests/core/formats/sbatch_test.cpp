#include "core/formats/script.hpp"

#include <gmock/gmock.h>

#include "tests/core/formats/read_script.hpp"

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
std::string batch_shape(const std::string& options) {
  return test::shape_of(batch_request(options).resources);
}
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
    EXPECT_EQ(batch_shape(options), "node=2(core=1)") << options;
  }
  EXPECT_EQ(batch_job("--job \"a # b\"").name, "a # b");
  EXPECT_EQ(batch_job("-t 30").duration, 30min);
  EXPECT_EQ(batch_job("--time=1-2:03").duration, 26h + 3min);
}

TEST(Sbatch, TakesWholeNodesOnlyIfItSaysSo) {
  EXPECT_EQ(batch_shape("-N1 -n1 --gres=gpu:1"), "node=1(core=1 gpu=1)");
  EXPECT_EQ(batch_shape("-N 2 --tasks-per-node=4 -c 2 --gres=gpu:2 --mem=1G"),
            "node=2(core=8 gpu=2 memory=1024)");
  EXPECT_EQ(batch_shape("-n 9 --ntasks-per-node=4 --mem-per-cpu=100"), "node=3(core=3 memory=300)");
  EXPECT_EQ(batch_shape("-N 2 --gpus=5 --cpus-per-gpu=2"), "node=2(core=6 gpu=3)");
  EXPECT_EQ(batch_shape("-n 6 -c 2 --gpus-per-task=1"), "slot=6(core=2 gpu=1)");
  EXPECT_EQ(batch_shape(""), "slot=1(core=1)");
  EXPECT_EQ(batch_shape("--exclusive"), "node!=1(core=1)");
}

TEST(Sbatch, CountsForNoMoreThanItWouldOnAnyCluster) {
  EXPECT_EQ(minimum_size_of(batch_request("-n 8 --gpus=1")).gpus, 1);
  EXPECT_EQ(minimum_size_of(batch_request("-N 4 --gpus=6")).gpus, 6);
  EXPECT_EQ(minimum_size_of(batch_request("-N 2 --ntasks-per-node=8")).cores, 2);
}

TEST(Sbatch, ReadsTypesOfGpuOtherResourcesAndLicences) {
  const ResourceRequest request = batch_request("--gres=gres/GPU:A100:2,nvme:2K,fpga:big -L QPU,matlab@db:3");
  EXPECT_THAT(request.gpu_types, ElementsAre("a100"));
  EXPECT_EQ(request.tasks->gres, (Amounts{{"gpu", 2}, {"nvme", 2048}, {"fpga:big", 1}}));
  EXPECT_EQ(request.licenses, (Amounts{{"qpu", 1}, {"matlab@db", 3}}));
  EXPECT_THAT(batch_request("--gpus=1g.5gb:1").gpu_types, ElementsAre("1g.5gb"));
  EXPECT_EQ(batch_shape("--gres=shard:4"), "node=1(core=1 gpu=1(shard=4))");
  EXPECT_THAT(batch_error("--gres=gpu:a100:1 --gpus-per-node=v100:1"), HasSubstr("GPUs of one type"));
  EXPECT_THAT(batch_error("--mem=1G --mem-per-cpu=1G"), HasSubstr("not both"));
}

TEST(Sbatch, ReadsPriorityDependenciesAndWhoGetsTheSignal) {
  EXPECT_EQ(batch_job("--nice").priority, 9);
  EXPECT_EQ(batch_job("--nice=1").priority, 15);
  EXPECT_EQ(batch_job("--nice=1000000").priority, 1);
  EXPECT_EQ(batch_job("--nice=5 -H").priority, held_priority);
  EXPECT_THAT(batch_job("-d afterok:4:5").dependencies, testing::SizeIs(2));
  EXPECT_THAT(batch_job("-d 7").dependencies, ElementsAre(Dependency{Dependency::Kind::afterany, JobId{7}}));
  EXPECT_THAT(batch_error("-d afterburstbuffer:4"), HasSubstr("afterok, afterany"));
  EXPECT_EQ(batch_job("--signal=USR1").warning->target, WarningSignal::Target::steps);
  EXPECT_EQ(batch_job("--signal=RB:USR1").warning->target, WarningSignal::Target::batch_script);
}

TEST(Sbatch, TakesAnOptionOfASitesPluginWithANote) {
  const test::ReadScript read("#SBATCH --uenv=prgenv/24 --no-kill\n");
  EXPECT_EQ(read.launch().extra_options, (Variables{{"uenv", "prgenv/24"}}));
  EXPECT_THAT(read.notes, ElementsAre(HasSubstr("run.sh:1: --uenv is not one of sbatch's own")));
  EXPECT_THAT(read.part().features, ElementsAre(BackendFeature{"slurm", "--no-kill"}));
  for (const auto* mistake : {"--uenv", "--ntask-per-node=2", "--cpus-per-node=4", "--Time=5", "--partion=x",
                              "--licence=a", "--memory=4G", "--timelimit=5", "--queue=a"})
    EXPECT_THAT(batch_error(mistake), HasSubstr("unknown option")) << mistake;
  for (const std::string plugin :
       {"environment", "image", "container-image", "volume", "module", "licensed-by"})
    EXPECT_TRUE(test::ReadScript("#SBATCH --" + plugin + "=x\n").launch().extra_options.contains(plugin));
}

TEST(Sbatch, MakesEachComponentOfAHeterogeneousJobAPart) {
  const test::ReadScript read(
      "#SBATCH -N 2 -A sea -t 10 -M a\n#SBATCH hetjob\n#SBATCH -n 3 -G 3 -t 20 -M b\ntrue\n");
  ASSERT_EQ(read.job.parts.size(), 2);
  const PartSpec& second = read.job.parts[1];
  EXPECT_EQ(read.shape(), "node=2(core=1)");
  EXPECT_EQ(test::shape_of(second.request.resources), "slot=3(core=1 gpu=1)");
  EXPECT_EQ(second.launch.account, "sea");
  EXPECT_EQ(second.launch.env.at(het_group_variable), "1");
  EXPECT_THAT(second.clusters, ElementsAre("b"));
  EXPECT_EQ(read.job.duration, 20min);
  EXPECT_EQ(read.job.parts[0].duration, 10min);
  EXPECT_EQ(second.duration, std::nullopt);
}

TEST(Sbatch, TurnsFeaturesAndHostsIntoConstraints) {
  using Op = Constraint::Op;
  const auto feature = [](const char* name) { return Constraint{Op::properties, {name}}; };
  EXPECT_THAT(
      batch_request("-C 'ib&(a|b)' -x n3").constraint.terms,
      ElementsAre(Constraint{Op::all, {}, {feature("ib"), {Op::any, {}, {feature("a"), feature("b")}}}},
                  Constraint{Op::negate, {}, {{Op::hostlist, {"n3"}}}}));
  EXPECT_EQ(batch_shape("-w n[1-3]"), "node=3(core=1)");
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
  EXPECT_EQ(job.parts.at(0).request.licenses, (Amounts{{"x", 2}}));
  EXPECT_EQ(job.warning, (WarningSignal{"USR1", 90s, WarningSignal::Target::batch_script}));
  EXPECT_TRUE(job.requeue);
  EXPECT_EQ(job.duration, 10min);
  EXPECT_EQ(job.max_duration, 60min);
}

TEST(Sbatch, TakesSlurmsSpellingsOfATime) {
  setenv("TZ", "UTC", 1);
  std::vector<std::string> notes;
  const auto begin = [&](const std::string& text) {
    return read_script("#SBATCH -b " + text, "", {Instant{13h}}, notes).not_before;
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
  EXPECT_THAT(batch_error("--wrap=x"), HasSubstr("run.sh:2: --wrap cannot be honoured"));
  for (const std::string option :
       {"--uid=0", "--dependency=singleton", "--gres=memory:1", "--constraint=[a*2]"}) {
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
  EXPECT_EQ(job.parts.at(0).request.resources.at(0).count, Count{2});
  EXPECT_THAT(job.parts.at(0).launch.script, testing::StartsWith("#!/bin/sh\n#SBATCH -N 2\n"));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("run.sh:4")));
}

}  // namespace
}  // namespace tutti

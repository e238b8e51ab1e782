// Batch scripts, GPUs and licences on local clusters. tests/production has the same on Slurm.
#include "core/model/text.hpp"
#include "tests/system/system_test.hpp"

#include <regex>

namespace tutti::test {
namespace {

class LocalScripts : public testing::Test {
 protected:
  ProcessResult submit_script(const std::string& text, Words options = {}) {
    options.insert(options.begin(), "submit");
    options.push_back(federation.write("run.sh", "#!/bin/bash\n#SBATCH -t 1\n" + text));
    return federation.tutti(std::move(options));
  }

  std::string output_of(const ProcessResult& submitted) {
    const std::string job(trimmed(submitted.output));
    federation.await_state(job, "completed");
    return federation.ok({"logs", job, "main"});
  }

  TestFederation federation{
      {.clusters = {{"alpha", "1x4x4"}, {"lab", "8x4"}},
       .agent_settings = {{"lab", "named-only = true\nlicenses = {qpu = 1}\nextra-options = ['uenv']\n"}}}};
};

TEST_F(LocalScripts, EachPartIsToldItsOwnGpus) {
  const auto both = federation.ok({"run", "-t", "1", "-G", "1", "printenv", "CUDA_VISIBLE_DEVICES", ":",
                                   "--gres", "gpu:2", "printenv", "CUDA_VISIBLE_DEVICES"});
  std::string ids = std::regex_replace(both, std::regex("part[01]|[^0-9]"), "");
  std::ranges::sort(ids);
  EXPECT_EQ(ids, "012") << both;
  EXPECT_EQ(output_of(submit_script("echo \"[${CUDA_VISIBLE_DEVICES-unset}]\"")), "[]\n");
}

TEST_F(LocalScripts, ANamedOnlyClusterGetsOnlyPartsThatNameIt) {
  EXPECT_THAT(submit_script("#SBATCH -N 2\n"), Exits(1, "on cluster alpha"));
  EXPECT_THAT(submit_script("#SBATCH -L qpu\n"), Exits(1, "only a part that names it can use cluster lab"));
  EXPECT_THAT(submit_script("#SBATCH --uenv=x\n"), Exits(1, "alpha does not list --uenv"));
  EXPECT_EQ(output_of(submit_script("#SBATCH --uenv=x\necho $TUTTI_CLUSTER", {"--on", "alpha,lab"})),
            "lab\n");
}

TEST_F(LocalScripts, ALicenceIsInWindowsAndInTheReason) {
  const std::string part = "parts: [{cluster: lab, cores: 1, licenses: {qpu: 1}, command: sleep 60}]";
  const std::string first = federation.submit("duration: 1h\n" + part);
  const std::int64_t end = federation.await_state(first, "running").at("end").as_integer();
  const std::string second = federation.job_file("duration: 1h\n" + part);
  EXPECT_EQ(federation.query_json({"windows", second}).at("earliest").at("start").as_integer(), end);
  EXPECT_THAT(federation.ok({"windows", second}),
              HasSubstr("needs 1 qpu licence, and 0 are free; job " + first));
  federation.ok({"cancel", first});
}

TEST_F(LocalScripts, TheReasonNamesWhatASharedNodeIsShortOf) {
  const std::string first(trimmed(submit_script("#SBATCH -N1 --gres=gpu:4\nsleep 60").output));
  federation.await_state(first, "running");
  const std::string script = federation.write("next.sh", "#SBATCH -t1 -N1 --gres=gpu:1\ntrue");
  EXPECT_THAT(federation.ok({"windows", script}), HasSubstr("what is short is gpu"));
  EXPECT_THAT(federation.tutti({"windows", "--on", "lab", script}), Exits(1, "on cluster lab"));
  federation.ok({"cancel", first});
}

TEST_F(LocalScripts, APbsNodeFileHasALineForEachChunk) {
  const std::string script =
      federation.write("pbs.sh", "#PBS -l select=3:ncpus=1,walltime=60\ncat $PBS_NODEFILE");
  EXPECT_EQ(output_of(federation.tutti({"submit", script})), "alpha0\nalpha0\nalpha0\n");
}

TEST_F(LocalScripts, SubmitSaysWhatTheClusterLacks) {
  const ProcessResult submitted = submit_script("#SBATCH --gpu-bind=closest\ntrue || srun ./a");
  EXPECT_THAT(submitted, Exits(0, "starts in your home folder"));
  EXPECT_THAT(submitted.errors,
              HasSubstr("part main will run on cluster alpha, which has no --gpu-bind and no srun"));
  EXPECT_THAT(to_json(federation.await_state(std::string(trimmed(submitted.output)), "completed")),
              HasSubstr("cluster alpha has no"));
}

TEST_F(LocalScripts, AScriptGetsItsArgumentsItsVariablesAndItsFolder) {
  const ProcessResult submitted =
      submit_script("echo \"$1|$2|$COLOUR|$SLURM_SUBMIT_DIR\"; wc -l <$PBS_NODEFILE; test -d ./",
                    {"--arg", "a b", "--arg", "-x", "--env", "COLOUR=red", "-D", federation.work()});
  EXPECT_EQ(submitted.errors, "");
  EXPECT_EQ(output_of(submitted), "a b|-x|red|" + federation.work() + "\n1\n");
}

TEST_F(LocalScripts, AWarningGoesEitherToTheScriptOrToWhatItStarted) {
  const std::string body =
      "trap 'echo script' USR1\nbash -c 'trap \"echo worker\" USR1; for i in $(seq 30); do sleep 0.1; done' "
      "&\nwait; wait";
  const ProcessResult to_script = submit_script("#SBATCH --signal=B:USR1@59\n" + body);
  const ProcessResult to_steps = submit_script("#SBATCH --signal=USR1@59\n" + body);
  EXPECT_EQ(output_of(to_script), "script\n");
  EXPECT_EQ(output_of(to_steps), "worker\n");
}

}  // namespace
}  // namespace tutti::test

// Parts that take less than a node of a real Slurm cluster, or some of its licences.
#include "core/model/text.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

class SlurmSharing : public SlurmSite {
 protected:
  void start(SlurmClusterOptions options, const std::string& policy = "") {
    slurm.emplace(std::move(options));
    federate(quick_agent_settings, policy);
  }

  void start_counting_memory(const std::string& policy = "") {
    start({.nodes = 1, .lines = "DefMemPerCPU=100", .settings = {{"SelectTypeParameters", "CR_Core_Memory"}}},
          policy);
  }

  std::string submit_script(const std::string& options, const std::string& body = "sleep 600") {
    const std::string script =
        federation->write("run.sh", "#!/bin/bash\n#SBATCH -t 3 " + options + "\n" + body);
    return std::string(trimmed(federation->ok({"submit", "-D", federation->work(), script})));
  }

  std::string running_script(const std::string& options) {
    std::string job = submit_script("-M east " + options);
    EXPECT_FALSE(was_planned_again(reach(job, "running"))) << options;
    return job;
  }

  // Submits one of the site's own jobs, which may or may not start.
  std::string queue_local_job(const std::string& option) {
    return slurm->run({"sbatch", "--parsable", "-t5", "-o/dev/null", option, "--wrap=sleep 600"});
  }

  std::string state_of_local(const std::string& id) {
    return slurm->run({"squeue", "-h", "-j" + id, "-o%T"});
  }
};

TEST_F(SlurmSharing, CoresAreReservedAndTheSiteKeepsTheRest) {
  start({.nodes = 2});
  const std::string job = submit_script("-M east -N2 --ntasks-per-node=1 --begin=now+50", "true");
  reach(job, "reserved");
  EXPECT_THAT(slurm->reservations(), HasSubstr("NodeCnt=2 CoreCnt=2 "));
  run_local_job({"-t5", "-N2", "--ntasks-per-node=3"}, "sleep 600");
  queue_local_job("-n1");
  expect_first_try(job);
}

TEST_F(SlurmSharing, JobsWithGpusShareANodeAndAreChargedTheirShare) {
  start_counting_memory();
  run_local_job({"-t5", "-n1"}, "sleep 600");
  const Words jobs{submit_script("-M east -N1 -n1 --gres=gpu:1"),
                   submit_script("-M east -N1 -n1 --gres=gpu:1")};
  for (const std::string& job : jobs) {
    const Value seen = reach(job, "running");
    EXPECT_FALSE(was_planned_again(seen));
    EXPECT_EQ(to_json(seen.at("parts").items.at(0).at("size")), R"({"nodes":1,"cores":1,"gpus":1})");
  }
  await_reason(submit_script("-M east --gres=gpu:1"), "GPU");
}

TEST_F(SlurmSharing, MemoryIsKeptUntilTheStartAndThenTheSiteGetsTheRest) {
  start_counting_memory();
  const std::string job = submit_script("-M east --mem=600 --begin=now+30");
  reach(job, "reserved");
  const std::string greedy = queue_local_job("--mem=900");
  EXPECT_FALSE(was_planned_again(reach(job, "running")));
  EXPECT_EQ(state_of_local(greedy), "PENDING");
  run_local_job({"-t1", "--mem=300"}, "sleep 600");
  federation->kill("east");
  federation->launch("east");
  federation->await_clusters();
  slurm->run({"scancel", greedy});
  until("an extension",
        [&] { return federation->tutti({"update", job, "--duration", "6m"}).exit_code == 0; });
  EXPECT_EQ(slurm->run({"squeue", "-h", "-j" + native_id_of(show(job)), "-o%l"}), "7:00");
}

TEST_F(SlurmSharing, APartialReservationIsWidenedWhenAWholeOneComesToShareItsNode) {
  start({.nodes = 1});
  const std::string later = submit_script("-M east -n3 --begin=now+45", "true");
  reach(later, "reserved");
  EXPECT_THAT(slurm->reservations(), HasSubstr("-cores "));
  running_script("--gres=gpu:1");
  expect_first_try(later);
}

TEST_F(SlurmSharing, APartitionThatSharesNoNodeGivesAndChargesWholeOnes) {
  start({.partition = "OverSubscribe=EXCLUSIVE"});
  EXPECT_EQ(show(running_script("-n1")).at("parts").items.at(0).at("size").at("cores").text, "4");
}

TEST_F(SlurmSharing, ALicenceIsReservedAndPassesFromJobToJob) {
  start({.lines = "Licenses=QPU:1"});
  const std::string part = "cores: 1, licenses: {qpu: 1}, command: ";
  const std::string first = submit(job_of("10s", part + "sleep 5", "not-before: +25s"));
  reach(first, "reserved");
  EXPECT_THAT(slurm->reservations(), HasSubstr("Licenses=QPU:1"));
  const std::string local = queue_local_job("--licenses=QPU");
  slurm->await("the site's job to wait",
               [&] { return slurm->run({"squeue", "-h", "-j" + local, "-o%r"}) == "Licenses"; });
  slurm->run({"scancel", local});
  const std::string second = submit(job_of("1m", part + "'true'", "not-before: +25s"));
  expect_first_try(first);
  expect_first_try(second);

  run_local_job({"-t5", "--licenses=QPU"}, "sleep 600");
  await_reason(submit(job_of("1m", part + "'true'")), "qpu licence");
}

TEST_F(SlurmSharing, APreemptorGetsTheShareOfItsVictimBeforeTheSitesJobsDo) {
  start_counting_memory("[policy.preemption]\ngrace = '5s'\n");
  const std::string victim =
      submit(job_of("10m", "cores: 3, command: sleep 600", "preemptible: true\npriority: 1"));
  reach(victim, "running");
  slurm->await("the node to be given back", [&] { return slurm->reservations().empty(); });
  const std::string local = queue_local_job("-n3");
  expect_first_try(submit(job_of("1m", "cores: 3, command: 'true'")));
  EXPECT_EQ(show(victim).at("state").text, "preempted");
  slurm->run({"scancel", local});
}

TEST_F(SlurmSharing, AScriptThatCallsSrunGoesWhereThereIsOneUnlessItCannotFit) {
  start({});
  EXPECT_EQ(reach(submit_script("-n1", "srun true"), "completed").at("parts").items.at(0).at("cluster").text,
            "east");
  const std::string wide = federation->write("wide.sh", "#SBATCH -t1 -N3\nsrun true");
  EXPECT_THAT(federation->tutti({"submit", wide}).errors,
              HasSubstr("run on cluster alpha, which has no srun"));
}

TEST_F(SlurmSharing, EachComponentOfAHeterogeneousJobStartsItsOwnTasks) {
  start({});
  const std::string job = submit_script("-M east -n1\n#SBATCH hetjob\n#SBATCH -n2",
                                        "srun echo a : echo b\nsrun --het-group=1 -n1 echo c");
  reach(job, "completed");
  EXPECT_EQ(federation->ok({"logs", job, "group0"}), "a\n");
  EXPECT_EQ(federation->ok({"logs", job, "group1"}), "b\nb\nc\n");
}

TEST_F(SlurmSharing, AWarningForTheBatchScriptSparesItsTasks) {
  start({});
  const std::string job =
      submit_script("-M east --signal=B:USR1@177",
                    "trap 'echo script' USR1\nsrun bash -c 'trap \"echo task\" USR1; sleep 6' &\nwait; wait");
  reach(job, "completed");
  EXPECT_EQ(federation->ok({"logs", job, "main"}), "script\n");
}

TEST_F(SlurmSharing, SwitchesKeepAJobUnderOneLeaf) {
  start({.nodes = 4,
         .lines = "TopologyPlugin=topology/tree",
         .files = {{"topology.conf",
                    "SwitchName=a Nodes=east1\nSwitchName=b Nodes=east2\nSwitchName=c "
                    "Nodes=east[3-4]\nSwitchName=top Switches=a,b,c\n"}}});
  EXPECT_EQ(reach(submit_script("-M east -N2 --switches=1", "true"), "completed")
                .at("parts")
                .items.at(0)
                .at("hosts")
                .text,
            "east[3-4]");
}

}  // namespace
}  // namespace tutti::test

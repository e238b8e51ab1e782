// The real programs over real Slurm clusters.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

using testing::HasSubstr;

class SlurmFederation : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto skip_reason = TestSlurmCluster::skip_reason()) GTEST_SKIP() << *skip_reason;
    east.emplace();
  }

  // These clusters start jobs briskly, which spares the tests some waiting.
  void federate(FederationOptions blueprint) {
    blueprint.clusters["east"] = east->source();
    blueprint.start = false;
    federation.emplace(blueprint);
    federation->write("agents/east.toml",
                      "start-early = '4s'\npoll-interval = '1s'\n" + federation->read("agents/east.toml"));
    federation->start();
  }

  void await_empty(const TestSlurmCluster& cluster) {
    federation->until("an empty cluster", [&] { return cluster.is_empty(); });
  }

  std::optional<TestSlurmCluster> east;
  std::optional<TestSlurmCluster> west;
  std::optional<TestFederation> federation;
};

TEST_F(SlurmFederation, OneJobMixesAReservationAPlaceholderAndALocalCluster) {
  west.emplace(SlurmClusterOptions{.name = "west"});
  federate({.clusters = {{"west", west->source()}, {"alpha", "1x1"}},
            .init_flags = {"--holds", "west=placeholder"}});
  west->run({"sbatch", "-N2", "--exclusive", "-t1", "--wrap", "sleep 3"});
  const std::string job = federation->submit(clock_job({"east", "west", "alpha"}));
  start_skew(*federation, job);

  const std::vector<Value> parts = federation->query_json({"show", job}).at("parts").items;
  EXPECT_EQ(parts.at(0).at("native_id").text,
            east->run({"squeue", "-h", "-tall", "--sort=-i", "-o%i"}).substr(0, 1));
  EXPECT_EQ(parts.at(0).at("guarantee").text, "reserved");
  EXPECT_EQ(parts.at(1).at("guarantee").text, "estimated");
  await_empty(*east);
  await_empty(*west);
}

TEST_F(SlurmFederation, AScriptRunsOnceThoughItsAgentIsKilledThroughout) {
  federate({.clusters = {}});
  const std::string script = federation->write(
      "run.sbatch", "#!/bin/bash\n#SBATCH -N2 -t 1 -J tides --ntasks-per-node=1\n#SBATCH -o " +
                        federation->folder().string() + "/%x.out\nsrun echo $SLURM_JOB_NAME\nuntil test -e " +
                        federation->folder().string() + "/go; do sleep 0.1; done\n");
  const std::string job = federation->ok({"submit", script}).substr(0, 1);
  for (int kills = 0; kills < 8; ++kills) {
    ::usleep(20'000 * kills);
    federation->kill("east");
    federation->launch("east");
  }
  federation->await_state(job, "running", Seconds{90});
  federation->kill("east");
  federation->launch("east");
  federation->write("go", "");
  federation->await_state(job, "completed");
  EXPECT_EQ(federation->read("tides.out"), "tides\ntides\n");
  await_empty(*east);
}

TEST_F(SlurmFederation, AFrozenControllerStartsNoPartAloneAndStallsNoOtherCluster) {
  federate({.clusters = {{"alpha", "2x1"}}});
  const std::string job = federation->submit(clock_job({"east", "alpha"}, "not-before: +14s\n"));
  federation->await_state(job, "reserved");
  east->controller().signal(SIGSTOP);
  federation->await_state(federation->submit(clock_job({"alpha"})), "completed");
  federation->until(
      "east to be down",
      [&] { return federation->query_json({"clusters"}).items.at(1).at("state").text == "down"; },
      Seconds{60});
  federation->await_state(job, "pending", Seconds{60});
  EXPECT_EQ(federation->ok({"logs", job, "alpha"}), "");
  east->controller().signal(SIGCONT);
  start_skew(*federation, job);
  await_empty(*east);
}

TEST_F(SlurmFederation, AnUrgentJobPreemptsAnother) {
  federate({.clusters = {}, .policy = "[policy.preemption]\ndelay = '0s'\ngrace = '1s'\n"});
  const std::string victim = federation->submit(
      "duration: 1h\npreemptible: true\npriority: 1\nparts: [{name: a, cluster: east, nodes: 2, command: "
      "sleep 600}]");
  federation->await_state(victim, "running");
  const std::string urgent = federation->submit(clock_job({"east"}));
  federation->await_state(victim, "preempted", Seconds{60});
  federation->await_state(urgent, "completed", Seconds{90});
  await_empty(*east);
}

TEST_F(SlurmFederation, TheDoctorRunsAJobAndTellsAnOrdinaryAccountWhatToSet) {
  federate({.clusters = {}});
  EXPECT_THAT(federation->ok({"doctor", "agents/east.toml"}),
              testing::AllOf(HasSubstr("can reserve"), HasSubstr("reaches the spool: yes")));
  if (::geteuid() != 0) return;

  federation->kill("east");
  for (const char* program : {"tutti-agent", "tutti-shepherd"})
    std::filesystem::copy(program_path(program), federation->folder());
  execute({"chown", "-R", "daemon", federation->folder()});
  federation->replace("agents/east.toml", "alice = \"root\"", "alice = \"daemon\"");
  const Words agent{"setpriv",
                    "--reuid=daemon",
                    "--regid=daemon",
                    "--clear-groups",
                    federation->folder() / "tutti-agent",
                    "--config",
                    federation->folder() / "agents/east.toml"};
  Words doctor = agent;
  doctor.emplace_back("--doctor");
  EXPECT_THAT(execute(doctor).output, HasSubstr("may not make Slurm reservations"));

  federation->replace("agents/east.toml", "holds = \"reservation\"", "holds = \"placeholder\"");
  const BackgroundProcess own_agent(agent, test_environment(), federation->folder() / "own.log");
  federation->until("placeholders", [&] {
    return federation->query_json({"clusters"}).items.at(0).at("guarantee").text == "estimated";
  });
  const std::string job =
      federation->submit("duration: 1m\nparts: [{name: a, cluster: east, nodes: 1, command: id -un}]");
  federation->await_state(job, "completed");
  EXPECT_EQ(federation->ok({"logs", job, "a"}), "daemon\n");
}

}  // namespace
}  // namespace tutti::test

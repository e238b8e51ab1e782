// Brokers on PostgreSQL take over from each other while a mapped user's jobs wait and run on a busy Slurm.
#include <fmt/core.h>

#include <csignal>

#include "tests/federation/postgres.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

class SlurmStandby : public SlurmSite, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    SlurmSite::SetUp();
    if (const auto reason = Postgres::skip_reason()) GTEST_SKIP() << *reason;
  }

  std::optional<Postgres> database;
};

TEST_P(SlurmStandby, JobsRunOnceThoughOneLeaderIsKilledAndTheNextIsFrozen) {
  slurm.emplace();
  const std::string local = run_local_job({"--nodes=1", "--ntasks=2", "--time=10"}, "sleep 600");
  SiteTest::federate(slurm->source(), {.init_flags = {"--holds", "east=" + GetParam()},
                                       .agent_settings = {{"east", quick_agent_settings}},
                                       .mapped = {"east"},
                                       .store = database.emplace().url(),
                                       .has_standby = true});
  federation->write("input", "carried\n");
  const std::string running =
      submit(fmt::format("duration: 5m\nparts: [{{name: a, cluster: east, cores: 1, inputs: [input], "
                         "outputs: [output], command: "
                         "'cat input >> output; until [ -e {}/go ]; do sleep 0.2; done'}}]",
                         federation->work()));
  reach(running, "running");
  const std::string waiting = submit(coupled_job_of("1m", "cores: 1, command: 'id -un >> ran'"));

  federation->kill("broker");
  reach(waiting, "completed");
  federation->launch("broker");
  until("a standby", [&] { return federation->read("broker.log").find("standing by") != std::string::npos; });
  const std::string later = submit(coupled_job_of("1m", "cores: 1, command: 'id -un >> ran'"));
  federation->daemon("standby").signal(SIGSTOP);
  until("a new leader", [&] { return federation->tutti({"show", later}).exit_code == 0; });
  federation->write("work/go", "");
  reach(later, "completed");
  federation->daemon("standby").signal(SIGCONT);

  expect_first_try(running);
  federation->ok({"fetch", running, "--to", "got"});
  EXPECT_EQ(federation->read("got/a/output"), "carried\n");
  EXPECT_EQ(federation->read("work/ran"), fmt::format("{0}\n{0}\n", ordinary_account));
  slurm->run({"scancel", local});
  until("an empty cluster", [&] { return slurm->is_empty(); });
}

INSTANTIATE_TEST_SUITE_P(Holds, SlurmStandby, testing::Values("reservation", "placeholder"));

}  // namespace
}  // namespace tutti::test

// What tasks on a real Slurm cluster get when their part is warned and stopped, and what Slurm records.
#include <unistd.h>

#include <csignal>

#include "agent/backends/batch/batch_backend.hpp"
#include "agent/backends/slurm/slurm.hpp"
#include "tests/sites/signals_fixture.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::agent {
namespace {

class SlurmSignals : public test::SignalsFixture {
 protected:
  void SetUp() override {
    if (const auto skip_reason = test::TestSlurmCluster::skip_reason()) GTEST_SKIP() << *skip_reason;
    slurm.emplace();
    if (::geteuid() == 0) account = "daemon";  // root may do more to its job than a user
    harness.emplace([this](const BackendContext& context, const std::filesystem::path& shepherd) {
      BatchSettings settings{.overhead = slurm_overhead, .poll_interval = Seconds{1}};
      settings.reserve = false;
      return make_batch_backend(
          context,
          make_slurm({slurm->conf(), context.marks.tag(), shepherd, context.channel.part_directories()}),
          settings);
    });
  }

  void TearDown() override { harness.reset(); }

  // With no agent, which would cancel the job by itself.
  std::string recorded_state() {
    harness->kill();
    harness->until("the job to end", [&] { return slurm->run({"squeue", "-h"}).empty(); });
    return slurm->run({"squeue", "-h", "-tall", "-j", id, "-o%T"});
  }

  std::optional<test::TestSlurmCluster> slurm;
};

TEST_F(SlurmSignals, TasksOfSrunAreWarnedAndGetTheirGraceOnCancel) {
  start("srun -N2 -n2 sh task; echo never");
  warn_both();
  EXPECT_EQ(stop().ending, Ending::stopped);
  expect_both_warned_once_and_saved();
  EXPECT_EQ(recorded_state(), "CANCELLED");
}

TEST_F(SlurmSignals, TasksOfSrunGetTheirGraceAtTheTimeLimit) {
  start("exec srun -N2 -n2 sh task");
  await_both("up");
  end_in(Seconds{0});
  EXPECT_EQ(ending().ending, Ending::timed_out);
  EXPECT_EQ(times_said("saved"), 2);
  EXPECT_EQ(recorded_state(), "TIMEOUT");
}

TEST_F(SlurmSignals, TimeoutAndTeeAroundSrunCostNoGrace) {
  start("timeout 900 srun -N2 -n2 sh task | tee /dev/null");
  warn_both();
  EXPECT_EQ(stop().ending, Ending::stopped);
  expect_both_warned_once_and_saved();
  EXPECT_THAT(harness->log(booked), testing::EndsWith("goodbye\ngoodbye\n"));
}

TEST_F(SlurmSignals, SigtermCanBeTheWarning) {
  start("srun -N2 -n2 sh task", false, "TERM");
  await_both("up");
  end_in(Seconds{60});
  EXPECT_EQ(ending(), (Outcome{Ending::exited, 0, ""}));
  EXPECT_EQ(times_said("saved"), 2);
  EXPECT_EQ(recorded_state(), "COMPLETED");
}

TEST_F(SlurmSignals, TasksThatOutstayTheirGraceAreKilled) {
  start("srun -N2 -n2 sh deaf");
  expect_deaf_tasks_killed();
}

TEST_F(SlurmSignals, AFrozenControllerKeepsNoPartFromEnding) {
  start("srun -N2 -n2 sh deaf");
  await_both("up");
  slurm->controller().signal(SIGSTOP);
  EXPECT_EQ(stop(Seconds{1}).ending, Ending::stopped);
  slurm->controller().signal(SIGCONT);
  EXPECT_EQ(recorded_state(), "CANCELLED");
}

TEST_F(SlurmSignals, ACopysWrappingShellOutlivesTheWarningAndCostsNoGrace) {
  start("sh task; echo never", true);
  warn_both();
  EXPECT_EQ(stop(), (Outcome{Ending::stopped, 128 + SIGTERM, ""}));
  expect_both_warned_once_and_saved();
}

TEST_F(SlurmSignals, CopiesThatOutstayTheirGraceAreKilled) {
  start("setsid sh deaf", true);
  expect_deaf_tasks_killed();
}

TEST_F(SlurmSignals, ACopyThatFailsStopsTheOtherWithItsGrace) {
  expect_a_failed_copy_to_stop_the_other();
  EXPECT_EQ(recorded_state(), "FAILED");
}

TEST_F(SlurmSignals, APartThatNeverGotItsGoIsRecordedAsCancelled) {
  prepare("true");
  EXPECT_EQ(stop().ending, Ending::unstarted);
  EXPECT_EQ(recorded_state(), "CANCELLED");
}

TEST_F(SlurmSignals, AShepherdFrozenAtTheBarrierStartsNothingAndLosesItsJob) {
  expect_a_shepherd_frozen_at_the_barrier_to_start_nothing();
}

TEST_F(SlurmSignals, AFrozenShepherdsJobIsCancelledAfterItsGrace) {
  expect_a_frozen_shepherds_tasks_killed();
}

}  // namespace
}  // namespace tutti::agent

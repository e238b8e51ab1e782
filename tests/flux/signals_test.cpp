// What tasks in a real Flux instance get when their part is warned and stopped, and what Flux records.
#include <csignal>

#include "agent/backends/batch/batch_backend.hpp"
#include "agent/backends/flux/flux.hpp"
#include "tests/sites/flux_instance.hpp"
#include "tests/sites/signals_fixture.hpp"

namespace tutti::agent {
namespace {

class FluxSignals : public test::SignalsFixture {
 protected:
  void SetUp() override {
    if (const auto skip_reason = test::FluxInstance::skip_reason()) GTEST_SKIP() << *skip_reason;
    flux.emplace();
    harness.emplace([this](const BackendContext& context, const std::filesystem::path& shepherd) {
      BatchSettings settings{.overhead = flux_overhead, .poll_interval = Seconds{1}};
      settings.reserve = false;
      return make_batch_backend(context, make_flux({flux->uri(), context.marks.tag(), shepherd}), settings);
    });
  }

  void TearDown() override { harness.reset(); }

  // With no agent, which would cancel the job by itself.
  std::string recorded_result() {
    harness->kill();
    harness->until("the job to end", [&] { return flux->run({"jobs", "-no", "{state}", id}) == "INACTIVE"; });
    return flux->run({"jobs", "-no", "{result}", id});
  }

  std::optional<test::FluxInstance> flux;
};

TEST_F(FluxSignals, TasksOfFluxRunAreWarnedAndGetTheirGraceOnCancel) {
  start("flux run -N2 -n2 sh task; echo never");
  warn_both();
  EXPECT_EQ(stop().ending, Ending::stopped);
  expect_both_warned_once_and_saved();
  EXPECT_EQ(recorded_result(), "CANCELED");
}

TEST_F(FluxSignals, TasksOfFluxSubmitAreWarnedAndGetTheirGraceAtTheTimeLimit) {
  start("flux submit --cc=1-3 -N1 --exclusive sh task; sleep 600");
  warn_both();
  end_in(Seconds{0});
  EXPECT_EQ(ending().ending, Ending::timed_out);
  EXPECT_EQ(times_said("up"), 2);
  EXPECT_EQ(times_said("saved"), 2);
  EXPECT_EQ(recorded_result(), "TIMEOUT");
}

TEST_F(FluxSignals, TimeoutAndTeeAroundFluxRunCostNoGrace) {
  start("timeout 900 flux run -N2 -n2 sh task | tee /dev/null");
  warn_both();
  EXPECT_EQ(stop().ending, Ending::stopped);
  expect_both_warned_once_and_saved();
  EXPECT_THAT(harness->log(booked), testing::HasSubstr("goodbye\ngoodbye\n"));
}

TEST_F(FluxSignals, TasksThatOutstayTheirGraceAreKilled) {
  start("flux submit -N2 -n2 sh deaf; sleep 600");
  expect_deaf_tasks_killed();
}

TEST_F(FluxSignals, ACopysWrappingShellOutlivesTheWarningAndCostsNoGrace) {
  start("sh task; echo never", true);
  warn_both();
  EXPECT_EQ(stop(), (Outcome{Ending::stopped, 128 + SIGTERM, ""}));
  expect_both_warned_once_and_saved();
}

TEST_F(FluxSignals, ACopyThatFailsStopsTheOtherWithItsGrace) {
  expect_a_failed_copy_to_stop_the_other();
  EXPECT_EQ(recorded_result(), "FAILED");
}

TEST_F(FluxSignals, APartThatNeverGotItsGoIsRecordedAsCancelled) {
  prepare("true");
  EXPECT_EQ(stop().ending, Ending::unstarted);
  EXPECT_EQ(recorded_result(), "CANCELED");
}

TEST_F(FluxSignals, AShepherdFrozenAtTheBarrierStartsNothingAndLosesItsJob) {
  expect_a_shepherd_frozen_at_the_barrier_to_start_nothing();
}

TEST_F(FluxSignals, AFrozenShepherdsJobIsCancelledAfterItsGrace) { expect_a_frozen_shepherds_tasks_killed(); }

}  // namespace
}  // namespace tutti::agent

// One job and its Lifecycle, with the test in place of the scheduler and of the agent. tests/broker/engine
// has the whole broker.
#include "broker/jobs/lifecycle.hpp"

#include <gmock/gmock.h>

#include "broker/jobs/stored_job.hpp"
#include "core/model/invariant.hpp"

namespace tutti::broker {
namespace {

using peer::PartPhase;

constexpr Time submitted{Seconds{1'800'000'000}};
constexpr Time booked_start = submitted + Seconds{100};

class JobLifecycle : public testing::Test {
 protected:
  JobLifecycle() {
    settings.timing.heartbeat = Millis{0};
    clock.set(submitted);
    history.begin_run(1, 0);
    federation.enroll_only({"alpha"});
    const Cluster& alpha = federation.at("alpha");
    federation.receive(alpha, {.sent = submitted, .messages = {peer::Hello{1}}});
    federation.receive(alpha, {.session = alpha.offered->session, .number = 1, .sent = submitted});
    federation.tick();

    job.id = JobId{1};
    job.spec =
        std::make_shared<const JobSpec>(JobSpec{.duration = Seconds{60}, .parts = {{.name = "ocean"}}});
    job.answer_submitter = [](const std::optional<std::string>&) {};
    lifecycle.validate(job);
    lifecycle.accept(job);
  }

  Plan next_plan(Plan::Kind kind = Plan::Kind::movable) {
    job.last_attempt = successor(job.last_attempt);
    return {.kind = kind,
            .attempt = job.last_attempt,
            .start = booked_start,
            .duration = Seconds{60},
            .kept_from = kind == Plan::Kind::preempting ? std::optional{submitted} : std::nullopt,
            .parts = {{.name = "ocean", .cluster = "alpha", .length = Seconds{60}}},
            .bookings = {{.cluster = "alpha", .placeholder = kind == Plan::Kind::estimated}}};
  }

  void agent_reports(peer::PartStatus part) {
    lifecycle.observe(job, "alpha", {.key = job.booking_key(), .secured = true, .parts = {std::move(part)}});
    lifecycle.advance(job);
  }

  void run() {
    lifecycle.commit(job, next_plan());
    clock.set(booked_start);
    agent_reports({.phase = PartPhase::ready});
    agent_reports({.phase = PartPhase::running, .began = booked_start});
  }

  // Checks the job as it is, and as a restarted broker would read it.
  void expect(Phase phase, JobState state) const {
    const Job stored = read_job({"job", "1", encode_job(job)});
    for (const Job* each : {&job, &stored}) {
      EXPECT_EQ(to_word(each->phase()), to_word(phase));
      EXPECT_EQ(to_word(each->state()), to_word(state));
    }
    EXPECT_EQ(encode_job(stored), encode_job(job));
  }

  Clock clock;
  Settings settings;
  StoreHistory history;
  Journal journal{clock};
  Federation federation{clock, settings.timing, history, journal.log, 0};
  UsageHistory usage;
  DescriptionStore descriptions{settings};
  Lifecycle lifecycle{clock, settings, federation, journal, usage, descriptions};
  Job job;
};

TEST_F(JobLifecycle, GoesThroughItsPhasesAndEachSurvivesARestart) {
  expect(Phase::queued, JobState::pending);
  lifecycle.commit(job, next_plan());
  expect(Phase::reserved, JobState::pending);
  agent_reports({.phase = PartPhase::booked});
  expect(Phase::reserved, JobState::reserved);

  clock.set(booked_start);
  lifecycle.advance(job);
  expect(Phase::at_barrier, JobState::starting);
  agent_reports({.phase = PartPhase::ready});
  expect(Phase::launching, JobState::starting);
  agent_reports({.phase = PartPhase::running, .began = booked_start});
  expect(Phase::running, JobState::running);

  lifecycle.cancel(job, "alice");
  expect(Phase::stopping, JobState::running);
  agent_reports({.phase = PartPhase::ended, .outcome = Outcome{Ending::stopped}});
  expect(Phase::finished, JobState::cancelled);
}

TEST_F(JobLifecycle, TheKindOfItsPlanGivesThePhaseInWhichItWaits) {
  for (const auto& [kind, phase] : {std::pair{Plan::Kind::estimated, Phase::gathering},
                                    {Plan::Kind::firm, Phase::pinned},
                                    {Plan::Kind::preempting, Phase::preempting}}) {
    lifecycle.commit(job, next_plan(kind));
    expect(phase, JobState::pending);
    lifecycle.requeue(job, {ReasonCode::displaced, "displaced"});
  }
}

TEST_F(JobLifecycle, AFixedStartPinsAReservation) {
  lifecycle.commit(job, next_plan());
  JobSpec fixed = *job.spec;
  fixed.start = booked_start;
  lifecycle.change_times(job, fixed, "alice");
  expect(Phase::pinned, JobState::pending);
}

TEST_F(JobLifecycle, AJobThatIsStoredInTheMiddleOfAMoveComesBackPending) {
  lifecycle.commit(job, next_plan());
  agent_reports({.phase = PartPhase::booked});
  lifecycle.commit(job, next_plan());
  EXPECT_EQ(job.state(), JobState::reserved);
  EXPECT_EQ(read_job({"job", "1", encode_job(job)}).state(), JobState::pending);
}

TEST_F(JobLifecycle, APlanThatLeavesAPartOrAClusterOutIsNotCommitted) {
  Plan without_the_part = next_plan();
  without_the_part.parts.clear();
  EXPECT_THROW(lifecycle.commit(job, without_the_part), BrokenInvariant);
  Plan without_the_cluster = next_plan();
  without_the_cluster.bookings.clear();
  EXPECT_THROW(lifecycle.commit(job, without_the_cluster), BrokenInvariant);
  expect(Phase::queued, JobState::pending);
}

TEST_F(JobLifecycle, ARunningJobIsNotPlannedAgainFinishedOrPreemptedAgainstItsWill) {
  run();
  EXPECT_THROW(lifecycle.commit(job, next_plan()), BrokenInvariant);
  EXPECT_THROW(lifecycle.requeue(job, {}), BrokenInvariant);
  EXPECT_THROW(lifecycle.finish(job, JobState::failed, {}), BrokenInvariant);
  EXPECT_THROW(lifecycle.preempt(job, nullptr, "preempted"), BrokenInvariant);
  expect(Phase::running, JobState::running);
}

TEST_F(JobLifecycle, AJobThatDidNotAskToBeRequeuedGetsNoSecondGo) {
  job.run = 2;
  EXPECT_THROW(run(), BrokenInvariant);
  EXPECT_FALSE(job.has_begun());
}

}  // namespace

}  // namespace tutti::broker

// Parts that have their go and do not start, and fixed starts that have to wait for something.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

class HungStart : public Scenario {
 protected:
  void SetUp() override {
    open({{"alpha"}, {"beta"}});
    agent("alpha").site->next_go_hangs_for = 1h;
  }
};

TEST_F(HungStart, StopsThePeersAndBlamesThePartThatHangs) {
  const JobId id = submit(job(100, {part("alpha"), part("beta")}));
  run_for(2s);
  ASSERT_TRUE(shepherd("beta", id).is_running());
  EXPECT_TRUE(reaches(id, failed, 21s));
  EXPECT_EQ(view(id).reason_code, ReasonCode::missed_barrier);
  EXPECT_THAT(view(id).reason, HasSubstr("part p0 on cluster alpha"));
}

TEST_F(HungStart, IsTheCauseWhenAPeerGivesUpOnIt) {
  const JobId id = submit(job(100, {part("alpha"), part("beta", 1, runs_for(5, 1))}));
  EXPECT_TRUE(reaches(id, failed, 7s));
  EXPECT_THAT(view(id).reason,
              testing::StartsWith("part p0 on cluster alpha was told to start, and did not"));
}

TEST_F(HungStart, LetsAJobWithRequeueRunAgain) {
  const JobId id = submit(job(100, {part("alpha"), part("beta")}, {.requeue = true}));
  EXPECT_TRUE(reaches(id, running, 25s));
  EXPECT_EQ(view(id).attempt, 2);
}

TEST_F(HungStart, IsNoticedAcrossARestartOfTheBroker) {
  const JobId id = submit(job(100, {part("alpha"), part("beta")}));
  run_for(10s);
  restart_broker();
  EXPECT_TRUE(reaches(id, failed, 13s));
}

TEST_F(HungStart, ThatEndsInTimeDoesNoHarm) {
  agent("alpha").site->next_go_hangs_for = 8s;
  EXPECT_TRUE(reaches(submit(job(100, {part("alpha", 1, runs_for(1)), part("beta", 1, runs_for(30))})),
                      completed, 32s));
}

using FixedStart = Scenario;

TEST_F(FixedStart, WaitsOutTheGraceOfTheJobBefore) {
  open({{"alpha", 1}, {"beta", 1}});
  const JobId before = start(job(10, {part("alpha", 1, ignoring_sigterm(runs_for(until_stopped)))}));
  const JobId fixed = submit(job(600, {part("alpha"), part("beta")}, {.start = view(before).end}), "bob");
  run_for(25s);
  restart_broker();
  EXPECT_THAT(view(fixed).reason, HasSubstr("waits for an earlier job's processes"));
  ASSERT_TRUE(reaches(before, timeout, 20s));
  EXPECT_TRUE(reaches(fixed, running, 1s)) << view(fixed).reason;
}

class FixedStartWithDependency : public Scenario {
 protected:
  JobId submit_after(Launch launch) {
    open({{"alpha"}, {"beta"}});
    first = start(job(1000, {part("alpha", 1, std::move(launch))}));
    return submit(
        job(60, {part("beta", 4)}, {.start = at(100), .dependencies = {{Dependency::Kind::afterok, first}}}));
  }

  JobId first{};
};

TEST_F(FixedStartWithDependency, KeepsItsTimeAndRunsOnceThatIsMet) {
  const JobId id = submit_after(runs_for(50));
  EXPECT_EQ(booking(id), Span(100, 160));
  EXPECT_EQ(view(id).reason_code, ReasonCode::dependency);
  EXPECT_THAT(refusal(job(60, {part("beta", 4)}, {.start = at(100)}), "bob"), HasSubstr("cannot be met"));
  restart_broker();
  EXPECT_TRUE(reaches(id, running, 101s));
}

TEST_F(FixedStartWithDependency, FailsIfThatIsNotMetByThen) {
  const JobId id = submit_after(runs_for(500));
  restart_broker();
  EXPECT_TRUE(reaches(id, failed, 111s));
  EXPECT_EQ(view(id).reason_code, ReasonCode::dependency);
  EXPECT_THAT(booked_jobs(), ElementsAre(first));
}

TEST_F(FixedStartWithDependency, DoesNotBlameThatForTheBrokersOutage) {
  const JobId id = submit_after(runs_for(50));
  restart_broker(120s);
  EXPECT_EQ(state(id), failed);
  EXPECT_THAT(view(id).reason, HasSubstr("the broker was not running"));
}

TEST_F(FixedStartWithDependency, GivesItsTimeBackAsSoonAsThatFails) {
  const JobId id = submit_after(runs_for(5, 1));
  EXPECT_TRUE(reaches(id, failed, 6s));
  EXPECT_THAT(booked_jobs(), IsEmpty());
}

}  // namespace
}  // namespace tutti::testbed

// A job's ordinary life: finding a common start, booking it on every cluster, running, and ending.
#include <string>
#include <variant>
#include <vector>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

class CommitScenario : public Scenario {
  void SetUp() override { open({{"alpha", 2}, {"beta", 2}, {"gamma", 2}}); }
};

TEST_F(CommitScenario, TheLatestOfTheEarliestStartsNeedNotSuitAll) {
  occupy("alpha", 2, {120, 400});
  occupy("beta", 2, {10, 100});
  EXPECT_EQ(booking(submit(job(50, {part("alpha"), part("beta")}))), Span(400, 450));
}

TEST_F(CommitScenario, ALaterJobFillsAnEarlierGap) {
  occupy("alpha", 2, {100, 200});
  EXPECT_EQ(booking(submit(job(150, {part("alpha")}, {.not_before = at(10)}))), Span(200, 350));
  EXPECT_EQ(booking(submit(job(90, {part("alpha")}, {.not_before = at(10)}))), Span(10, 100));
}

TEST_F(CommitScenario, ARefusedStartNamesTheClusterAndHoldsNothing) {
  const JobId blocker = occupy("gamma", 1, {100, 200});
  EXPECT_THAT(refusal(job(100, {part("alpha", 2), part("gamma", 2)}, {.start = at(150)})),
              AllOf(HasSubstr("gamma"), HasSubstr("job 1 is in the way")));
  EXPECT_THAT(booked_jobs(), ElementsAre(blocker));
}

TEST_F(CommitScenario, OfTwoRacingFixedStartsOneIsRefused) {
  std::vector<bool> accepted;
  for (int submission = 0; submission < 2; ++submission) {
    testbed->request("alice", client::Submit{job(10, {part("alpha", 2), part("beta")}, {.start = at(50)})},
                     [&](const client::ReplyBody& reply) {
                       accepted.push_back(std::holds_alternative<client::Accepted>(reply));
                     });
  }
  run_for(1s);
  EXPECT_THAT(accepted, testing::UnorderedElementsAre(true, false));
}

TEST_F(CommitScenario, WhatCouldNeverRunIsRefused) {
  EXPECT_THAT(refusal(job(60, {part("alpha", 2), part("alpha", 1)})), HasSubstr("alpha"));
  EXPECT_THAT(refusal(job(60, {part("delta")})), HasSubstr("delta"));
  EXPECT_THAT(refusal(job(60, {part("alpha")}, {.deadline = at(30)})), HasSubstr("deadline"));
  EXPECT_THAT(refusal(job(60, {part("alpha")}), "stranger"), HasSubstr("has no account"));
}

TEST_F(CommitScenario, PartsStartTogetherKnowEachOtherAndReleaseAsTheyEnd) {
  const JobId id = start(job(100, {part("alpha", 2, runs_for(5)), part("beta", 1, runs_for(20))}));
  EXPECT_EQ(shepherd("alpha", id).began, shepherd("beta", id).began);
  EXPECT_EQ(
      shepherd("beta", id).start_signal.variables.at("TUTTI_PEERS"),
      R"([{"name":"p0","cluster":"alpha","hosts":"alpha[0-1]"},{"name":"p1","cluster":"beta","hosts":"beta0"}])");
  run_for(10s);
  EXPECT_EQ(booked_jobs().size(), 1);
  EXPECT_TRUE(reaches(id, completed, 15s));
}

TEST_F(CommitScenario, AFailingPartStopsTheRestUnlessTheJobCarriesOn) {
  const JobId stops = start(job(100, {part("alpha", 1, runs_for(2, 7)), part("beta", 1, runs_for(20))}));
  const JobId carries_on = start(job(100, {part("alpha", 1, runs_for(2, 7)), part("beta", 1, runs_for(20))},
                                     {.on_failure = OnFailure::carry_on}));
  run_for(5s);
  EXPECT_EQ(state(stops), failed);
  EXPECT_EQ(view(stops).parts[0].exit_code, 7);
  EXPECT_EQ(state(carries_on), running);
  EXPECT_TRUE(reaches(carries_on, failed, 20s));
  EXPECT_EQ(view(carries_on).parts[1].state, completed);
}

TEST_F(CommitScenario, ResourcesStayTakenUntilTheProcessesAreGone) {
  const JobId slow_to_stop = start(job(10, {part("alpha", 2, ignoring_sigterm(runs_for(until_stopped)))}));
  const JobId next = submit(job(10, {part("alpha", 1, runs_for(1))}));
  EXPECT_EQ(booking(next).first, 10);
  ASSERT_TRUE(reaches(next, running, 60s));
  EXPECT_EQ(state(slow_to_stop), timeout);
  EXPECT_GE(booking(next).first, 40);
}

TEST_F(CommitScenario, OnlyTheOwnerOrAnAdministratorChangesAJobOrReadsItsLog) {
  const JobId id = start(job(100, {part("alpha")}));
  for (const client::RequestBody& request :
       std::vector<client::RequestBody>{client::Cancel{id}, client::SetPriority{id, 1},
                                        client::ReadLog{id, "p0"}, client::Update{id, 200s}}) {
    EXPECT_THAT(refusal(request, "bob"), HasSubstr("belongs to alice"));
  }
  EXPECT_THAT(refusal(client::Drain{"alpha"}), HasSubstr("administrator"));
  perform(client::Cancel{id});
  EXPECT_TRUE(reaches(id, cancelled, 1s));
}

TEST_F(CommitScenario, AKeyReturnsTheSameJobAfterARestart) {
  const client::Submit request{job(10, {part("alpha")}, {.not_before = at(100)}), "once"};
  const JobId id = ask<client::Accepted>(request, "alice").job;
  restart_broker();
  EXPECT_EQ(ask<client::Accepted>(request, "alice").job, id);
  EXPECT_NE(ask<client::Accepted>(request, "bob").job, id);
}

TEST_F(CommitScenario, EventsResumeFromACursorAcrossARestart) {
  const JobId id = submit(job(10, {part("alpha", 1, runs_for(1))}, {.not_before = at(20)}));
  const auto cursor = ask<client::Events>(client::ReadEvents{}).cursor;
  restart_broker();
  ASSERT_TRUE(reaches(id, completed, 30s));
  run_for(0ms);
  std::vector<JobState> states;
  for (const Event& event : ask<client::Events>(client::ReadEvents{cursor}).events)
    states.push_back(event.state);
  EXPECT_THAT(states, ElementsAre(starting, running, completed));
}

TEST_F(CommitScenario, FinishedJobsAreForgottenPastTheirRetention) {
  testbed->settings.bounds.finished_jobs = 1;
  testbed->reload({});
  const JobId first = submit(job(5, {part("alpha", 1, runs_for(1))}));
  const JobId second = submit(job(5, {part("alpha", 1, runs_for(2))}));
  run_for(20s);
  restart_broker();
  EXPECT_FALSE(testbed->engine->job(first));
  EXPECT_EQ(state(second), completed);
}

}  // namespace
}  // namespace tutti::testbed

// What the broker says of a waiting job is true, and the same in every view.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

using testing::Not;

class Reasons : public Scenario {
 protected:
  std::vector<std::string> listed_reasons() {
    std::vector<std::string> reasons;
    for (const JobView& listed : testbed->engine->jobs({}).jobs) reasons.push_back(listed.reason);
    return reasons;
  }
};

TEST_F(Reasons, AreTheSameInEveryViewAndReadingChangesNone) {
  open({{"alpha"}}, {.queue_policy = QueuePolicy::easy});
  start(job(100, {part("alpha", 4)}));
  submit(job(100, {part("alpha", 4)}));
  const JobId third = submit(job(100, {part("alpha")}));
  const auto before = listed_reasons();
  EXPECT_THAT(before.at(2), AllOf(HasSubstr("job 2 is in the way"), HasSubstr("the queue policy easy")));
  EXPECT_EQ(show(third).reason, before.at(2));
  EXPECT_EQ(listed_reasons(), before);
}

TEST_F(Reasons, NeverNameAJobThatHasGone) {
  open({{"alpha"}});
  start(job(100, {part("alpha", 4)}));
  std::vector<JobId> ids;
  ids.reserve(3);
  for (int number = 0; number < 3; ++number) ids.push_back(submit(job(100, {part("alpha", 4)})));
  ASSERT_THAT(view(ids[2]).reason, HasSubstr("job 3 is in the way"));
  agent("alpha").to_agent.delay = agent("alpha").to_broker.delay = 200ms;
  perform(client::Cancel{ids[1]});
  EXPECT_THAT(view(ids[2]).reason, Not(HasSubstr("job 3")));
  run_for(2s);
  EXPECT_THAT(view(ids[2]).reason, HasSubstr("job 2 is in the way"));
}

TEST_F(Reasons, BlameNoClusterForARestartOfTheBroker) {
  open({{"alpha"}, {"beta"}}, {.reservation_depth = 4});
  for (int number = 0; number < 30; ++number)
    submit(job(600 + number, {part("alpha", 1 + number % 4), part("beta", 3)}));
  testbed->crash_broker();
  run_for(30s);
  testbed->start_broker();
  for (int look = 0; look < 30; ++look, run_for(100ms))
    ASSERT_THAT(listed_reasons(), testing::Each(Not(HasSubstr("down"))));
  EXPECT_THAT(listed_reasons().back(), HasSubstr("is in the way"));
}

TEST_F(Reasons, NameAClusterForJustAsLongAsItIsDown) {
  open({{"alpha"}, {"beta"}}, {.queue_policy = QueuePolicy::easy});
  start(job(5000, {part("alpha", 4)}));
  submit(job(60, {part("alpha", 4)}));
  const JobId id = submit(job(60, {part("alpha"), part("beta")}));
  run_for(10s);
  testbed->crash_agent(agent("beta"));
  run_for(6s);
  EXPECT_EQ(view(id).reason, "cluster beta is down");
  testbed->start_agent(agent("beta"));
  run_for(0ms);
  EXPECT_EQ(view(id).reason_code, ReasonCode::resources);
}

TEST_F(Reasons, SayThatTheBrokerWasAwayWhenThatCostAJobItsTime) {
  open({{"alpha"}}, {.queue_policy = QueuePolicy::fcfs});
  const JobId fixed = submit(job(60, {part("alpha")}, {.start = at(20)}));
  const JobId with_deadline = submit(job(60, {part("alpha")}, {.not_before = at(20), .deadline = at(100)}));
  restart_broker(120s);
  for (const JobId id : {fixed, with_deadline}) {
    EXPECT_EQ(state(id), failed);
    EXPECT_THAT(view(id).reason, AllOf(HasSubstr("the broker"), Not(HasSubstr("alpha"))));
  }
}

TEST_F(Reasons, NameWhatKeepsAFixedStartFromItsTime) {
  open({{"alpha"}, {"beta"}});
  const JobId drained = submit(job(60, {part("alpha", 4)}, {.start = at(100)}));
  const JobId cut_off = submit(job(60, {part("beta")}, {.start = at(100)}));
  run_for(10s);
  perform(client::Drain{"alpha", "alpha0"});
  testbed->crash_agent(agent("beta"));
  run_for(10s);
  EXPECT_EQ(view(drained).reason_code, ReasonCode::drained);
  EXPECT_EQ(view(cut_off).reason, "cluster beta is down");
}

TEST_F(Reasons, KeepNamingALimitThatTheJobExceedsByItself) {
  open({{"alpha"}}, {.banks = {{"a", {"alice"}}, {"b", {"bob"}}}});
  const JobId other = start(job(600, {part("alpha", 4)}), "bob");
  PartSpec later = part("alpha", 3);
  later.offset = 10s;
  const JobId id = submit(job(60, {part("alpha"), later}, {.deadline = at(5000)}));
  testbed->reload({.banks = {{.name = "a", .users = {"alice"}, .limits = {.nodes = 2}}, {"b", {"bob"}}}});
  agent("alpha").to_agent.delay = 300ms;
  run_for(2s);
  perform(client::Cancel{other});
  for (int look = 0; look < 20; ++look, run_for(100ms))
    ASSERT_THAT(view(id).reason, HasSubstr("the job alone"));
}

TEST_F(Reasons, ListOnlyTheDependenciesThatAreLeft) {
  open({{"alpha"}});
  const JobId one = start(job(100, {part("alpha")}));
  const JobId other = start(job(100, {part("alpha")}));
  const JobId id =
      submit(job(60, {part("alpha")},
                 {.dependencies = {{Dependency::Kind::afterany, one}, {Dependency::Kind::afterany, other}}}));
  perform(client::Cancel{one});
  run_for(1s);
  EXPECT_EQ(view(id).reason, "it waits for job 2 to end");
}

TEST_F(Reasons, NameTheDependencyOfAFixedStartThatIsNotBooked) {
  open({{"alpha"}, {"beta"}});
  const JobId first = start(job(100, {part("alpha")}));
  testbed->crash_agent(agent("beta"));
  run_for(6s);
  const JobId id = submit(
      job(60, {part("beta")}, {.start = at(500), .dependencies = {{Dependency::Kind::afterany, first}}}));
  EXPECT_EQ(view(id).reason, "cluster beta is down; it waits for job 1 to end");
}

TEST_F(Reasons, ListNoBlockersForAHeldJob) {
  open({{"alpha"}});
  const JobId id = submit(job(60, {part("alpha")}, {.priority = held_priority}));
  EXPECT_EQ(show(id).reason_code, ReasonCode::held);
  EXPECT_THAT(show(id).blockers, testing::IsEmpty());
}

TEST_F(Reasons, WindowsNameEveryClusterOfASplitPart) {
  open({{"alpha"}, {"beta"}});
  PartSpec split = part("", 6);
  split.split.emplace();
  const auto found = ask<client::Windows>(client::FindWindows{job(60, {split})}).parts.at(0);
  EXPECT_EQ(found.cluster, "");
  EXPECT_THAT(found.clusters, ElementsAre("alpha", "beta"));
}

}  // namespace
}  // namespace tutti::testbed

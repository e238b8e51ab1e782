// Which notifications are made, and that each is kept until it has been delivered.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

using When = Notify::When;

class Notifying : public Scenario {
 protected:
  void SetUp() override { open({{"alpha"}}); }

  std::vector<JobState> told() {
    std::vector<JobState> states;
    for (const broker::Notification& each : testbed->notifications) states.push_back(each.state);
    return states;
  }
};

TEST_F(Notifying, OnlyTheChangesThatWereAskedFor) {
  submit(job(5, {part("alpha")},
             {.restarts = {{.on_timeout = true, .max = 1}},
              .notify = {{{When::running, When::requeued, When::failed}, "alice@example.org"}}}));
  submit(job(5, {part("alpha", 1, runs_for(1))}, {.notify = {{{When::failed}}}}));
  run_for(1min);
  EXPECT_THAT(told(), ElementsAre(running, pending, running, timeout));
  EXPECT_EQ(testbed->notifications.back().to, "alice@example.org");
  EXPECT_EQ(testbed->notifications.back().attempt, 2);
}

TEST_F(Notifying, AnArrayIsSummarisedUnlessItAsksForEachMember) {
  JobSpec spec = job(60, {part("alpha", 1, runs_for(5))},
                     {.array = parse_array("1-9"), .notify = {{{When::running, When::ended}}}});
  submit(spec);
  perform(client::Cancel{JobId{7}});
  run_for(1min);
  ASSERT_THAT(told(), ElementsAre(running, cancelled));
  EXPECT_EQ(testbed->notifications[1].job, JobId{1});
  EXPECT_EQ(testbed->notifications[1].text, "its 9 members: 8 completed, 1 cancelled");
  EXPECT_EQ(testbed->notifications[1].summary->not_completed, "7");

  spec.notify->each_member = true;
  submit(spec);
  run_for(1min);
  EXPECT_EQ(told().size(), 2 + 18);
}

TEST_F(Notifying, AFailedDeliveryIsTriedAgainAfterARestart) {
  testbed->notifying_fails = true;
  submit(job(5, {part("alpha", 1, runs_for(1))}, {.notify = {{{When::ended}}}}));
  run_for(1min);
  restart_broker();
  testbed->notifying_fails = false;
  run_for(1min);
  restart_broker();
  run_for(1min);
  EXPECT_THAT(told(), ElementsAre(completed));
}

}  // namespace
}  // namespace tutti::testbed

// What one user's jobs and requests may cost the broker and the agents.
#include "broker/jobs/stored_job.hpp"
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

JobSpec with_script_of(std::size_t bytes, JobSpec rest = {}) {
  Launch launch = runs_for(1);
  launch.script = std::string(bytes, '#');
  return job(60, {part("alpha", 1, launch)}, std::move(rest));
}

class Bounded : public Scenario {
 protected:
  void SetUp() override { open({{"alpha"}, {"beta"}}); }

  void set_bounds(const broker::Bounds& bounds) {
    testbed->settings.bounds = bounds;
    testbed->reload(testbed->settings.policy);
  }

  // Makes the requests in one step, and returns their replies in the order in which they came.
  std::vector<client::ReplyBody> ask_at_once(const std::vector<client::RequestBody>& requests) {
    std::vector<client::ReplyBody> replies;
    for (const auto& request : requests)
      testbed->request("alice", request,
                       [&](client::ReplyBody reply) { replies.push_back(std::move(reply)); });
    EXPECT_TRUE(testbed->run_until([&] { return replies.size() == requests.size(); }, 10s));
    return replies;
  }

  // From now on, alpha's agent says that its searches for a place ran out of their budget.
  void exhaust_alpha() {
    testbed->on_frame_to_broker = [audit = testbed->on_frame_to_broker](AgentHost& host,
                                                                        peer::AgentFrame& frame) {
      audit(host, frame);
      for (auto& message : frame.messages) {
        auto* offer = std::get_if<peer::Offer>(&message);
        if (offer == nullptr || host.name != "alpha") continue;
        for (peer::Answer& answer : offer->answers)
          answer = {.obstacle = peer::Obstacle{ReasonCode::too_costly, "the search ran out of its budget"},
                    .exhausted = true};
      }
    };
  }
};

TEST_F(Bounded, ALargeDescriptionIsStoredOnceAndReadBackToRun) {
  std::size_t bytes_written = 0;
  testbed->on_broker_writes = [&, audit = testbed->on_broker_writes](const std::vector<Record>& writes) {
    audit(writes);
    for (const Record& record : writes) bytes_written += record.body.size();
  };
  const JobId id = submit(with_script_of(1'000'000, {.priority = held_priority}));
  perform(client::Update{.job = id, .duration = 90s});
  restart_broker();
  perform(client::SetPriority{id, 1});
  ASSERT_TRUE(reaches(id, running, 2s));
  EXPECT_EQ(agent("alpha").site->bookings().begin()->second.spec->parts.at(0).whole_launch().script.size(),
            1'000'000);
  EXPECT_EQ(booking(id).second - booking(id).first, 90);
  ASSERT_TRUE(reaches(id, completed, 2s));
  run_for(0ms);
  EXPECT_LT(bytes_written, 1'100'000);
}

TEST_F(Bounded, PartsWithLargeScriptsMayStillShareAnOutputFile) {
  Launch launch = runs_for(10);
  launch.script = std::string(100'000, '#');
  PartSpec with_output_on_alpha = part("alpha", 1, launch);
  launch.output = "run.log";
  with_output_on_alpha.per_cluster["alpha"].launch = launch;
  const JobId id = start(job(60, {part("alpha", 1, launch), with_output_on_alpha}));
  EXPECT_EQ(shepherd("alpha", id, 1).start_signal.keep_output_since, view(id).start);
}

TEST_F(Bounded, AnAgentKeepsALargeLaunchOnDiskUntilItsBookingIsGone) {
  const JobId id = submit(with_script_of(1'000'000, {.not_before = at(100)}));
  AgentHost& alpha = agent("alpha");
  EXPECT_LT(alpha.disk.at({"booking", "1.1"}).size(), 2000);
  testbed->crash_agent(alpha);
  testbed->start_agent(alpha);
  ASSERT_TRUE(reaches(id, running, 101s));
  const agent::BookedPart& booked = alpha.site->bookings().begin()->second.spec->parts.at(0);
  EXPECT_THAT(booked.launch.command, IsEmpty());
  EXPECT_EQ(booked.whole_launch().script.size(), 1'000'000);
  run_for(2s);
  EXPECT_FALSE(alpha.disk.contains({"launch", "1.1.0"}));
}

TEST_F(Bounded, TheMigrationMovesLargeDescriptionsOutOfJobsRecords) {
  const JobId id = submit(with_script_of(10, {.priority = held_priority}));
  testbed->crash_broker();
  std::string& body = testbed->broker.disk.at({"job", "1"});
  broker::Job stored = broker::read_job({"job", "1", body});
  stored.spec = std::make_shared<const JobSpec>(with_script_of(100'000));
  body = broker::encode_job(stored);

  std::vector<Record> records = testbed->broker.records();
  broker::store_descriptions_apart(records);
  for (const Record& record : records) testbed->broker.disk[{record.kind, record.key}] = record.body;
  EXPECT_LT(body.size(), 10'000);
  restart_broker();
  perform(client::SetPriority{id, 1});
  ASSERT_TRUE(reaches(id, running, 2s));
  EXPECT_EQ(agent("alpha").site->bookings().begin()->second.spec->parts.at(0).whole_launch().script.size(),
            100'000);
}

TEST_F(Bounded, AUsersUnfinishedJobsTakeOnlySoManyBytes) {
  set_bounds({.unfinished_bytes_per_user = 1 << 20});
  const JobSpec large = with_script_of(600'000, {.priority = held_priority});
  const JobId first = submit(large);
  restart_broker();
  EXPECT_THAT(refusal(large), HasSubstr("at most 1 MiB"));
  submit(large, "bob");
  perform(client::Cancel{first});
  submit(large);
}

TEST_F(Bounded, SoDoAUsersOpenRequests) {
  set_bounds({.open_bytes_per_user = 1 << 20});
  const client::Submit large{with_script_of(600'000)};
  const auto replies = ask_at_once({large, large});
  EXPECT_EQ(std::get<client::Refusal>(replies.at(0)).kind, client::RefusalKind::busy);
  EXPECT_TRUE(std::holds_alternative<client::Accepted>(replies.at(1)));
  submit(large.job);
}

TEST_F(Bounded, SoDoFinishedJobs) {
  set_bounds({.finished_bytes = 1});
  const JobId id = submit(with_script_of(10));
  run_for(15s);
  EXPECT_FALSE(testbed->engine->job(id));
}

TEST_F(Bounded, AListingPassesOverOnlySoManyJobsAtOnce) {
  const JobSpec held = job(60, {part("alpha")}, {.priority = held_priority});
  for (int number = 0; number < 10'001; ++number) testbed->call("alice", client::Submit{held});
  const JobId last = submit(held, "bob");

  client::ListJobs filter{.user = "bob"};
  EXPECT_EQ(ask<client::Jobs>(filter).jobs.size(), 1);
  filter.may_stop_early = true;
  const auto first_page = ask<client::Jobs>(filter);
  EXPECT_TRUE(first_page.more && first_page.jobs.empty());
  filter.after = first_page.resume_after.value();
  EXPECT_EQ(ask<client::Jobs>(filter).jobs.at(0).id, last);
}

TEST_F(Bounded, AJobHasOneUpdateAtATime) {
  const JobId id = submit(job(60, {part("alpha")}, {.not_before = at(1000)}));
  const client::Update later{.job = id, .not_before = at(2000)};
  const auto replies = ask_at_once({client::Update{.job = id, .duration = 90s}, later});
  EXPECT_EQ(std::get<client::Refusal>(replies.at(0)).kind, client::RefusalKind::busy);
  perform(later);
  EXPECT_EQ(booking(id), Span(2000, 2090));
}

TEST_F(Bounded, AJobThatKeepsExhaustingAnAgentFailsAndHoldsNobodyUp) {
  const JobId id = submit(job(60, {part("alpha"), part("beta")}, {.priority = held_priority}));
  exhaust_alpha();
  perform(client::SetPriority{id, default_priority});
  EXPECT_EQ(view(id).reason_code, ReasonCode::too_costly);
  start(job(60, {part("beta")}), "bob");
  EXPECT_TRUE(reaches(id, failed, 5s));
  EXPECT_EQ(view(id).reason_code, ReasonCode::too_costly);
  EXPECT_THAT(view(id).reason, AllOf(HasSubstr("cluster alpha"), HasSubstr("after 3 tries")));
}

// Alpha answers alice promptly, but with pages so short that her searches take a minute each.
class SlowSearches : public Bounded {
 protected:
  void SetUp() override {
    Bounded::SetUp();
    agent("alpha").to_broker.delay = agent("alpha").to_agent.delay = 250ms;
    testbed->on_frame_to_agent = [this, audit = testbed->on_frame_to_agent](AgentHost& host,
                                                                            peer::BrokerFrame& frame) {
      audit(host, frame);
      for (const auto& message : frame.messages) {
        const auto* probe = std::get_if<peer::Probe>(&message);
        if (probe != nullptr && probe->user == "alice" && !probe->feasibility_only &&
            probe->last_start == never)
          asked_from_[probe->ticket] = probe->questions.front().from;
      }
    };
    testbed->on_frame_to_broker = [this, audit = testbed->on_frame_to_broker](AgentHost& host,
                                                                              peer::AgentFrame& frame) {
      audit(host, frame);
      for (auto& message : frame.messages) {
        auto* offer = std::get_if<peer::Offer>(&message);
        if (offer != nullptr && asked_from_.contains(offer->ticket))
          offer->answers.front().page = {.known_until = asked_from_.at(offer->ticket) + 1s};
      }
    };
  }

 private:
  std::map<Ticket, Time> asked_from_;
};

TEST_F(SlowSearches, KeepOnlyTheirOwnUserWaiting) {
  for (int number = 0; number < 3; ++number) submit(job(60, {part("alpha")}));
  const JobId other = submit(job(60, {part("alpha")}), "bob");
  EXPECT_TRUE(reaches(other, running, 6s));
  EXPECT_THAT(booked_jobs(), ElementsAre(other));
}

TEST_F(SlowSearches, DoNotMakeTheirUserMissAFixedStart) {
  submit(job(60, {part("alpha")}));
  EXPECT_TRUE(reaches(submit(job(60, {part("alpha")}, {.start = at(10)})), running, 11s));
}

TEST_F(SlowSearches, ForWindowsEndBeforeTheClientAsksAgain) {
  const Instant asked = testbed->clock.now();
  EXPECT_FALSE(ask<client::Windows>(client::FindWindows{job(60, {part("alpha")})}, "alice").exact);
  EXPECT_LT(testbed->clock.now() - asked, 5s);
}

TEST_F(Bounded, WindowsAreNotExactOnceABudgetRunsOut) {
  exhaust_alpha();
  const auto found = ask<client::Windows>(client::FindWindows{job(60, {part("alpha")}), true});
  EXPECT_FALSE(found.exact);
  EXPECT_EQ(found.held_back_by.at(0).code, ReasonCode::too_costly);
}

TEST_F(Bounded, OneUsersQuestionsDoNotAllQueueUpAtAnAgent) {
  std::size_t probes = 0;
  testbed->on_frame_to_agent = [&, audit = testbed->on_frame_to_agent](AgentHost& host,
                                                                       peer::BrokerFrame& frame) {
    audit(host, frame);
    probes += frame.messages.size();
  };
  agent("alpha").to_broker.stalled = true;
  int answered = 0;
  const client::FindWindows question{job(60, std::vector(4, part("alpha")))};
  for (int number = 0; number < 200; ++number)
    testbed->request("alice", question, [&](const auto&) { ++answered; });
  run_for(10ms);
  EXPECT_EQ(probes, 64);
  testbed->unstall(agent("alpha").to_broker);
  EXPECT_TRUE(testbed->run_until([&] { return answered == 200; }, 1s));
}

TEST_F(Bounded, ManyDependentsAreToldOverSeveralStepsAndAcrossARestart) {
  constexpr int dependents = 1500;
  const JobId first = submit(job(60, {part("alpha")}, {.priority = held_priority}));
  const client::Submit dependent{
      job(60, {part("beta")}, {.dependencies = {{Dependency::Kind::afterok, first}}})};
  for (int batch = 0; batch < 3; ++batch)
    ask_at_once(std::vector<client::RequestBody>(dependents / 3, dependent));

  testbed->request("alice", client::Cancel{first});
  const auto failed_jobs = [&] { return testbed->engine->jobs_by_state()[failed]; };
  ASSERT_TRUE(testbed->run_until([&] { return failed_jobs() > 0; }, 1s));
  EXPECT_LT(failed_jobs(), dependents / 2);
  restart_broker(60s);
  EXPECT_EQ(failed_jobs(), dependents);
}

TEST_F(Bounded, ARejectedJobLeavesNoDependencyToTheNextWithItsId) {
  const JobId first = start(job(60, {part("alpha")}));
  refusal(job(60, {part("beta", 99)}, {.dependencies = {{Dependency::Kind::afterok, first}}}));
  const JobId next = submit(job(60, {part("beta")}, {.not_before = at(1000)}));
  perform(client::Cancel{first});
  run_for(1s);
  EXPECT_TRUE(reaches(next, running, 1001s));
}

}  // namespace
}  // namespace tutti::testbed

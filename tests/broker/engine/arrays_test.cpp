// Job arrays, and dependencies on them and on their members.
#include <fmt/core.h>

#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

using enum Dependency::Kind;

class Arrays : public Scenario {
 protected:
  static JobSpec array(const std::string& indexes, std::int64_t runs = 2, JobSpec rest = {}) {
    rest.array = parse_array(indexes);
    return job(60, {part("alpha", 1, runs_for(runs))}, std::move(rest));
  }

  static JobSpec after(Dependency dependency) {
    return job(60, {part("alpha", 1, runs_for(1))}, {.dependencies = {dependency}});
  }

  std::map<JobState, std::int64_t> counts(JobId id) {
    const client::ListJobs filter{
        .all = true, .selector = {{{id, client::JobReference::every_index}}}, .folds_arrays = true};
    return ask<client::Jobs>(filter).arrays.at(0).counts;
  }

  std::int64_t stored(const std::string& kind) {
    return std::ranges::count_if(testbed->broker.disk,
                                 [&](const auto& record) { return record.first.first == kind; });
  }

  void fail(JobId id) {
    ASSERT_TRUE(reaches(id, running, 1min));
    agent("alpha").site->end_job(id, {Ending::exited, 1});
    ASSERT_TRUE(reaches(id, failed, 5s));
  }
};

using Counts = std::map<JobState, std::int64_t>;

TEST_F(Arrays, AreListedNewestFirstWhetherSplitOffOrNot) {
  open({{"alpha"}});
  submit(job(60, {part("alpha")}, {.priority = held_priority}));
  const JobId first = submit(array("1-900", 2, {.priority = held_priority}));
  submit(job(60, {part("alpha")}, {.name = "Last", .priority = held_priority}));
  for (const std::int64_t position : {5, 600, 899})
    ask<client::Done>(client::Cancel{successor(first, position)});

  const auto ids_of = [&](client::ListJobs filter) {
    std::vector<JobId> ids;
    filter.limit = 77;
    for (bool more = true; more; filter.after = ids.empty() ? JobId{} : ids.back()) {
      const auto page = ask<client::Jobs>(filter);
      for (const JobView& each : page.jobs) ids.push_back(each.id);
      more = page.more;
    }
    return ids;
  };
  const std::vector<std::pair<client::ListJobs, std::size_t>> cases{
      {{.all = true}, 902},         {{}, 899},
      {{.states = {cancelled}}, 3}, {{.search = "777"}, 1},
      {{.search = " lAs"}, 1},      {{.selector = {{{first, IndexRange{598, 603}}, {JobId{1}}}}}, 6}};
  for (auto [filter, count] : cases) {
    std::vector<JobId> rising = ids_of(filter);
    EXPECT_EQ(rising.size(), count);
    std::ranges::reverse(rising);
    filter.newest_first = true;
    EXPECT_EQ(ids_of(filter), rising);
  }
}

TEST_F(Arrays, EachMemberIsAJobThatKnowsItsIndex) {
  open({{"alpha"}});
  JobSpec spec = array("3,10-14:2");
  spec.parts[0].launch.output = "%A_%3a.%%a.%j";
  const auto accepted = ask<client::Accepted>(client::Submit{spec}, "alice");
  EXPECT_EQ(accepted.members, 4);
  EXPECT_EQ(submit(job(60, {part("alpha")})), JobId{5});

  ASSERT_TRUE(reaches(JobId{3}, running, 5s));
  EXPECT_EQ(view(JobId{3}).array->id, accepted.job);
  EXPECT_EQ(view(JobId{3}).array->index, 12);
  const Launch& launch =
      agent("alpha").site->bookings().lower_bound({JobId{3}})->second.spec->parts[0].launch;
  EXPECT_EQ(launch.output, "1_012.%%a.%j");
  EXPECT_THAT(launch.env, testing::IsSupersetOf(Variables{{"TUTTI_ARRAY_INDEX", "12"},
                                                          {"SLURM_ARRAY_TASK_ID", "12"},
                                                          {"SLURM_ARRAY_JOB_ID", "1"},
                                                          {"SLURM_ARRAY_TASK_COUNT", "4"},
                                                          {"SLURM_ARRAY_TASK_MAX", "14"}}));
}

TEST_F(Arrays, ALargeOneStoresItsDescriptionOnceAndFewMembers) {
  open({{"alpha"}});
  const JobId id = submit(array("1-100000", until_stopped));
  run_for(2s);
  EXPECT_EQ(stored("description"), 1);
  EXPECT_LT(stored("job"), 600);
  restart_broker();
  EXPECT_EQ(counts(id), (Counts{{pending, 99'932}, {reserved, 64}, {running, 4}}));
  EXPECT_EQ(testbed->engine->jobs_by_state()[pending], 99'932);
  EXPECT_EQ(show(JobId{77'777}).array->index, 77'777);
  EXPECT_EQ(show(JobId{77'777}).reason_code, ReasonCode::resources);
  EXPECT_EQ(ask<client::Jobs>(client::ListJobs{.after = JobId{99'997}}).jobs.size(), 3);

  perform(client::Cancel{JobId{77'777}}, "alice");
  restart_broker();
  EXPECT_EQ(counts(id)[cancelled], 1);
  EXPECT_THAT(refusal(client::Cancel{JobId{88'888}}, "bob"), HasSubstr("belongs to alice"));
  EXPECT_THAT(refusal(array("1-100002")), HasSubstr("200000 from one user"));
}

TEST_F(Arrays, SplittingMembersOffLateChangesNoDecision) {
  const auto starts_with = [&](std::int64_t split_at_once, QueuePolicy policy) {
    open({{"alpha"}}, {.queue_policy = policy}, {.members_split_at_once = split_at_once});
    submit(array("1-15", 7));
    const JobId last = submit(job(5, {part("alpha", 2, runs_for(3))}), "bob");
    run_for(2min);
    std::vector<Span> starts;
    for (JobId id{1}; id <= last; id = successor(id)) starts.push_back(booking(id));
    return starts;
  };
  for (const QueuePolicy policy : {QueuePolicy::fcfs, QueuePolicy::easy, QueuePolicy::conservative})
    EXPECT_EQ(starts_with(1, policy), starts_with(100, policy)) << to_word(policy);
}

TEST_F(Arrays, TheThrottleHoldsAcrossARestartAndPassesOverAHeldMember) {
  open({{"alpha"}}, {}, {.members_split_at_once = 2});
  const JobId id = submit(array("1-9%2", 10));
  perform(client::SetPriority{JobId{3}, held_priority});
  run_for(2s);
  restart_broker();
  EXPECT_EQ(counts(id), (Counts{{pending, 7}, {running, 2}}));
  EXPECT_EQ(view(JobId{9}).reason, "its array runs at most 2 members at once");
  EXPECT_TRUE(reaches(JobId{9}, completed, 1min));
  EXPECT_EQ(state(JobId{3}), pending);
}

TEST_F(Arrays, LimitsCountEachMember) {
  open({{"alpha"}}, {.fixed_starts_per_user = 3,
                     .banks = {{.name = "a", .users = {"alice"}, .limits = {.running_jobs = 2}}}});
  const JobId id = submit(array("1-5", 20));
  run_for(3s);
  EXPECT_EQ(counts(id)[running], 2);
  EXPECT_THAT(refusal(array("1-4", 2, {.start = at(5000)})), HasSubstr("at most 3 jobs with a fixed start"));
}

TEST_F(Arrays, ARefusedOneLeavesNothing) {
  open({{"alpha"}});
  JobSpec spec = array("1-150000");
  spec.parts[0] = job(1, {part("alpha", 5)}).parts[0];
  EXPECT_THAT(refusal(spec), HasSubstr("nodes"));
  EXPECT_EQ(stored("array") + stored("description"), 0);
  EXPECT_EQ(submit(array("1-150000")), JobId{1});
}

TEST_F(Arrays, AJobThatWaitsOnAFailedMemberCanBePointedAtItsRerun) {
  open({{"alpha"}});
  const JobId ensemble = submit(array("1-3", 5));
  const JobId analysis = submit(after({afterok, JobId{2}, true}));
  const JobId cleanup = submit(after({afternotok, ensemble, true}));
  const JobId report = submit(after({afterany, ensemble, true}));
  fail(JobId{2});
  EXPECT_EQ(state(cleanup), pending);
  EXPECT_TRUE(reaches(cleanup, completed, 20s));
  EXPECT_TRUE(reaches(report, completed, 5s));
  restart_broker();
  EXPECT_THAT(view(analysis).reason, HasSubstr("array 1[] did not complete; resubmit what failed"));

  const JobId rerun = ask<client::Accepted>(client::Submit{array("2"), "", {JobId{2}}}, "alice").job;
  EXPECT_EQ(view(JobId{2}).resubmitted_as, rerun);
  perform(client::Update{.job = analysis, .dependencies = {{{afterok, rerun, true}}}}, "alice");
  EXPECT_EQ(view(analysis).reason, fmt::format("it waits for array {}[] to end", rerun));
  EXPECT_TRUE(reaches(analysis, completed, 20s));
  // A job that comes after the rerun needs no pointing.
  EXPECT_TRUE(reaches(submit(after({afterok, JobId{1}, true})), completed, 20s));
}

TEST_F(Arrays, AfternotokFailsWhenItsJobCompletes) {
  open({{"alpha"}});
  const JobId first = submit(job(60, {part("alpha", 1, runs_for(3))}));
  const JobId cleanup = submit(after({afternotok, first}));
  EXPECT_TRUE(reaches(cleanup, failed, 10s));
  EXPECT_EQ(view(cleanup).reason_code, ReasonCode::dependency);
  EXPECT_THAT(refusal(after({afternotok, first})), HasSubstr("can never be met: job 1 is completed"));
}

TEST_F(Arrays, AMemberThatRunsOutOfTurnIsFollowedByItsCounterpart) {
  open({{"alpha"}}, {}, {.members_split_at_once = 2});
  const JobId first = submit(array("1-20", 1, {.priority = 0}));
  const JobId second = submit(array("1-20", 1, {.dependencies = {{aftercorr, first}}}));
  const JobId third = submit(array("1-20", 1, {.dependencies = {{aftercorr, second}}}));
  EXPECT_EQ(view(successor(second, 18)).reason, "it waits for its counterpart in array 1[]");
  perform(client::SetPriority{successor(first, 19), 16});
  EXPECT_TRUE(reaches(successor(third, 19), completed, 20s));
  const JobId later = submit(array("1-20", 1, {.dependencies = {{aftercorr, first}}}));
  EXPECT_TRUE(reaches(successor(later, 19), completed, 20s));
  EXPECT_EQ(state(successor(second, 18)), pending);
}

TEST_F(Arrays, AThrottleAdmitsMembersByPriority) {
  open({{"alpha"}});
  submit(array("1-4%1", 5));
  perform(client::SetPriority{JobId{2}, 1});
  perform(client::SetPriority{JobId{4}, 30});
  EXPECT_THAT(refusal(client::Update{.job = JobId{3}, .start = at(100)}),
              HasSubstr("cannot have a fixed start"));
  ASSERT_TRUE(reaches(JobId{2}, completed, 60s));
  EXPECT_LT(booking(JobId{4}).first, booking(JobId{3}).first);
  EXPECT_LT(booking(JobId{3}).first, booking(JobId{2}).first);
}

TEST_F(Arrays, AftercorrPairsMembersByIndex) {
  open({{"alpha", 8}}, {}, {.members_split_at_once = 1});
  const JobId first = submit(array("1-6%3", until_stopped));
  const JobId second = submit(array("2-7", 1, {.dependencies = {{aftercorr, first}}}));
  const auto with_index = [&](std::int64_t index) { return successor(second, index - 2); };
  fail(JobId{2});
  ASSERT_TRUE(reaches(JobId{4}, running, 5s));
  agent("alpha").site->end_job(JobId{4}, {Ending::exited, 0});
  EXPECT_TRUE(reaches(with_index(4), completed, 5s));
  EXPECT_THAT(view(with_index(2)).reason, HasSubstr("job 2 did not complete"));
  EXPECT_EQ(view(with_index(3)).reason, "it waits for job 3 to end");
  EXPECT_THAT(refusal(after({aftercorr, first})), HasSubstr("this job is in none"));
}

TEST_F(Arrays, NoUpdateMakesAJobWaitForItself) {
  open({{"alpha"}});
  const JobId members = submit(array("1-3", 1, {.priority = held_priority}));
  const JobId later = submit(after({afterok, members, true}));
  for (const Dependency circular :
       {Dependency{afterany, later}, {afterok, members, true}, {afterok, JobId{2}}})
    EXPECT_THAT(refusal(client::Update{.job = JobId{2}, .dependencies = {{circular}}}),
                HasSubstr("wait for itself"));
  perform(client::Update{.job = JobId{2}, .dependencies = {{{afterok, JobId{3}}}}});
}

TEST_F(Arrays, FailuresAreKeptUntilTheArrayHasEndedAndThenNothingIsLeft) {
  open({{"alpha", 2}}, {}, {.finished_jobs = 1, .finished_age = 60s, .members_split_at_once = 2});
  const JobId id = submit(array("1-30", 4));
  fail(JobId{2});
  ASSERT_TRUE(reaches(JobId{29}, running, 3min));
  restart_broker();
  EXPECT_EQ(testbed->engine->job(JobId{3}), std::nullopt);
  EXPECT_EQ(state(JobId{2}), failed);
  ASSERT_TRUE(reaches(JobId{30}, completed, 1min));
  run_for(2s);
  EXPECT_EQ(counts(id), (Counts{{completed, 29}, {failed, 1}}));
  run_for(2min);
  EXPECT_EQ(stored("job") + stored("array") + stored("description"), 0);
}

TEST_F(Arrays, MembersThatAreSplitOffLateStillLearnThatTheirDependencyFailed) {
  open({{"alpha"}}, {}, {.finished_jobs = 1, .members_split_at_once = 1});
  const JobId first = submit(job(60, {part("alpha")}));
  const JobId second = submit(array("1-20", 1, {.dependencies = {{afterok, first}}}));
  fail(first);
  run_for(30s);
  EXPECT_EQ(counts(second), (Counts{{failed, 20}}));
}

TEST_F(Arrays, SelectorsChooseByLabelNameAndIndex) {
  open({{"alpha"}}, {}, {.members_split_at_once = 1});
  submit(array("10-19", 1,
               {.name = "a", .priority = held_priority, .labels = {{"study", "storm"}, {"n", "1"}}}));
  submit(job(60, {part("alpha")}, {.name = "b", .labels = {{"study", "storm"}}}), "bob");
  const auto ids = [&](client::ListJobs filter) {
    std::vector<std::int64_t> found;
    for (const JobView& each : ask<client::Jobs>(std::move(filter), "bob").jobs)
      found.push_back(format_as(each.id));
    return found;
  };
  EXPECT_EQ(ids({.selector = {.labels = {{"study", "storm"}}}}).size(), 11);
  EXPECT_THAT(ids({.selector = {.labels = {{"study", "storm"}}}, .own = true}), ElementsAre(11));
  EXPECT_THAT(ids({.selector = {.labels = {{"study", "calm"}}}}), IsEmpty());
  EXPECT_THAT(ids({.selector = {.name = "b"}}), ElementsAre(11));
  EXPECT_THAT(ids({.selector = {{{JobId{11}}, {JobId{5}, IndexRange{17, 30}}, {JobId{9}}}}}),
              ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(ask<client::Jobs>(client::ListJobs{.selector = {{{JobId{12}}}}}).unknown,
              ElementsAre(JobId{12}));
  const auto events = ask<client::Events>(client::ReadEvents{.selector = {.name = "b"}}).events;
  EXPECT_THAT(events, AllOf(testing::Not(IsEmpty()), testing::Each(testing::Field(&Event::job, JobId{11}))));
}

TEST_F(Arrays, AMemberThatRanAfterABackupDoesNotRunAgain) {
  open({{"alpha", 1}}, {.queue_policy = QueuePolicy::fcfs}, {.members_split_at_once = 1});
  const JobId id = submit(array("1-8", 2));
  auto backup = testbed->broker.disk;
  ASSERT_TRUE(reaches(JobId{6}, completed, 1min));
  testbed->on_broker_writes = {};  // the auditor knows only one history
  testbed->on_start = {};
  testbed->crash_broker();
  testbed->broker.disk = std::move(backup);
  testbed->start_broker();
  run_for(5s);
  perform(client::Recover{});
  EXPECT_EQ(view(JobId{6}).reason_code, ReasonCode::restored);
  EXPECT_TRUE(reaches(JobId{8}, completed, 1min));
  EXPECT_EQ(counts(id)[pending], 0);
}

}  // namespace
}  // namespace tutti::testbed

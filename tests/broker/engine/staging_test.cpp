// Jobs with files. The broker expects 20 MB a second, and a test may make a cluster slower or quicker.
#include "tests/broker/engine/scenario.hpp"

namespace tutti::testbed {
namespace {

constexpr std::int64_t hundred_seconds_of_bytes = 2'000'000'000;

class Staging : public Scenario {
 protected:
  Staging() { open({{"alpha"}, {"beta"}, {.name = "queued", .kind = SimulatedSite::Kind::placeholder}}); }

  JobId submit_with(PartSpec staged, JobSpec rest = {}) {
    return submit(job(50, {std::move(staged), part("beta", 1, runs_for(5))}, std::move(rest)));
  }
  static PartSpec on(const std::string& cluster) { return part(cluster, 1, runs_for(5)); }
  SimulatedStager& stager(const std::string& cluster = "alpha") { return *agent(cluster).stager; }
};

TEST_F(Staging, TheStartAllowsForItAndTheReasonShowsIt) {
  const JobId id = submit_with(with_files(on("alpha"), hundred_seconds_of_bytes));
  run_for(50s);
  EXPECT_NEAR(booking(id).first, 100, 2);
  EXPECT_THAT(view(id).reason,
              AllOf(HasSubstr("getting its inputs on cluster alpha"), HasSubstr("of 1.9 GiB")));
  EXPECT_TRUE(reaches(id, completed, 60s));
  run_for(1s);
  EXPECT_THAT(stager().folders, IsEmpty());
}

TEST_F(Staging, AJobMovesUpWhenItsInputsAreEarlyAndBackWhenTheyAreLate) {
  stager().rate *= 50;
  EXPECT_TRUE(reaches(submit_with(with_files(on("alpha"), hundred_seconds_of_bytes)), running, 5s));

  stager().rate /= 200;
  const JobId late = submit_with(with_files(on("alpha"), hundred_seconds_of_bytes));
  EXPECT_TRUE(reaches(late, running, 410s));
  EXPECT_THAT(show(late).history,
              testing::Not(testing::Contains(testing::Field(&Event::text, HasSubstr("planned again")))));
}

TEST_F(Staging, AJobWhoseInputsAreLateStaysWhereTheyAreGoing) {
  for (const char* cluster : {"alpha", "beta"}) stager(cluster).rate /= 1000;
  PartSpec either = with_files(on(""), 4'000'000);
  either.clusters = {"alpha", "beta"};
  const JobId id = submit(job(50, {either}));
  run_for(5s);
  // This has the job look for an earlier start.
  start(job(5, {on("beta")}));
  ASSERT_TRUE(reaches(id, running, 205s)) << view(id).reason;
  EXPECT_THAT(clusters_of(id), ElementsAre("alpha"));
}

TEST_F(Staging, AJobWhoseInputsAreEarlyKeepsItsStartIfItCannotMoveUp) {
  stager().rate *= 5;
  const PartSpec wide = with_files(part("alpha", 4, runs_for(5)), hundred_seconds_of_bytes);
  const JobId early = submit(job(50, {wide}, {.priority = 1}));
  start(job(90, {part("alpha", 4, runs_for(90))}));
  submit(job(500, {part("alpha", 4, runs_for(500))}));
  EXPECT_TRUE(reaches(early, running, 101s)) << view(early).reason;
}

TEST_F(Staging, AnInputThatCannotBeHadFailsTheJobBeforeAnyPartRuns) {
  const JobId id = submit_with(with_files(on("alpha"), 1, "missing"));
  ASSERT_TRUE(reaches(id, failed, 2s));
  EXPECT_THAT(view(id).reason, HasSubstr("missing: no such file"));
  EXPECT_EQ(view(id).start, std::nullopt);
}

TEST_F(Staging, AFixedStartThatItsInputsMissSaysSo) {
  const JobId id = submit_with(with_files(on("alpha"), hundred_seconds_of_bytes), {.start = at(10)});
  ASSERT_TRUE(reaches(id, failed, 30s));
  EXPECT_THAT(view(id).reason, HasSubstr("its inputs were not in place in time"));
}

TEST_F(Staging, OneThatStallsFailsAfterAnHour) {
  stager().rate = 0;
  const JobId id = submit_with(with_files(on("alpha"), 1000));
  ASSERT_TRUE(reaches(id, failed, 3700s));
  EXPECT_THAT(view(id).reason, HasSubstr("nothing moved for 1h"));
}

TEST_F(Staging, APlaceholderDoesNotIdleForIt) {
  const JobId id = submit_with(with_files(on("queued"), hundred_seconds_of_bytes));
  ASSERT_TRUE(reaches(id, running, 120s));
  EXPECT_LE(view(id).idle_seconds, 12);
}

TEST_F(Staging, APlaceholderWaitsForTheInputsOfAnotherCluster) {
  const JobId id = submit(job(50, {with_files(on("alpha"), 10 * hundred_seconds_of_bytes), on("queued")}));
  ASSERT_TRUE(reaches(id, running, 1100s)) << view(id).reason;
  EXPECT_LE(view(id).idle_seconds, 60);
}

TEST_F(Staging, AJobIsNotCompletedUntilItsOutputsAreSafeWhoeverRestarts) {
  const JobId id = submit_with(with_files(on("alpha"), 1));
  ASSERT_TRUE(testbed->run_until(
      [&] { return view(id).reason_code == ReasonCode::staging && state(id) == running; }, 10s));
  run_for(100ms);
  testbed->crash_agent(agent("alpha"));
  restart_broker();
  run_for(600s);
  EXPECT_EQ(state(id), running) << view(id).reason;
  testbed->start_agent(agent("alpha"));
  EXPECT_TRUE(reaches(id, completed, 10s));
}

TEST_F(Staging, OutputsThatCannotBeSavedFailTheJobAndStayAtTheSite) {
  const JobId id = submit_with(with_files(on("alpha"), 1, "data", "too-large"));
  ASSERT_TRUE(reaches(id, failed, 10s));
  EXPECT_THAT(view(id).reason,
              HasSubstr("over the quota; look for them in /scratch/1.1.p0 on cluster alpha"));
  run_for(1s);
  EXPECT_EQ(stager().folders.size(), 1);
}

TEST_F(Staging, ASiteWithoutScratchIsPassedOver) {
  testbed->crash_agent(agent("alpha"));
  agent("alpha").settings.streams = {};
  testbed->start_agent(agent("alpha"));
  run_for(10s);
  EXPECT_THAT(refusal(job(10, {with_files(on("alpha"), 1)})), HasSubstr("has no scratch"));
  EXPECT_THAT(clusters_of(start(job(10, {with_files(on(""), 1)}))), ElementsAre("beta"));
}

TEST_F(Staging, OnlyOwnOutputsServeAsInputs) {
  const JobId first = submit_with(with_files(on("alpha"), 1));
  PartSpec taker = on("beta");
  taker.files.inputs = {{.source = Input::Source::job, .from = "p0", .job = first}};
  EXPECT_THAT(refusal(job(10, {taker}), "bob"), HasSubstr("another user's"));
  EXPECT_EQ(view(submit(job(10, {taker}))).reason_code, ReasonCode::dependency);
  taker.files.inputs[0].from = "p1";
  EXPECT_THAT(refusal(job(10, {taker})), HasSubstr("no part 'p1' with outputs"));
}

}  // namespace
}  // namespace tutti::testbed

// Answers in the shape that flux-core 0.88 gives them. tests/flux has the same against a real instance.
#include <gmock/gmock.h>

#include "agent/backends/flux/answers.hpp"
#include "agent/backends/flux/jobspecs.hpp"
#include "tests/sites/rig.hpp"

namespace tutti::agent {
namespace {

Survey flux_survey() {
  return read_flux_resources(Json::parse(R"({
    "R": {"version": 1, "execution": {"R_lite": [{"rank": "0-3", "children": {"core": "0-1"}}], "starttime": 0.0,
          "expiration": 5000.0, "nodelist": ["vm,vm,vm,vm"], "properties": {"fast": "2-3"}}},
    "drain": {"1": {"timestamp": 1.0, "reason": "why"}}, "online": "0-2", "offline": "3", "exclude": "0"})"),
                             Json::parse(R"({
    "policy": {"jobspec": {"defaults": {"system": {"queue": "batch"}}}, "limits": {"duration": "1h"}},
    "queues": {"batch": {}, "debug": {"requires": ["fast"],
               "policy": {"limits": {"duration": 600, "job-size": {"max": {"nnodes": 1}}}}}}})"));
}

TEST(FluxAnswers, GiveNodesQueuesAndOutages) {
  const Survey survey = flux_survey();
  EXPECT_EQ(survey.cluster.nodes.size(), 3U);
  EXPECT_EQ(survey.cluster.lifetime.end, Time{Seconds{4999}});
  EXPECT_EQ(survey.default_partition, "batch");
  EXPECT_THAT(survey.cluster.partitions,
              testing::ElementsAre(PartitionSpec{"batch", "1-3", Seconds{3600}},
                                   PartitionSpec{"debug", "2-3", Seconds{600}, 1}));
  ASSERT_EQ(survey.load.size(), 2U);
  EXPECT_EQ(survey.load[0].load, (SiteLoad{"3", {}, true}));
  EXPECT_EQ(survey.load[1].load, (SiteLoad{"1", {}, true}));
}

TEST(FluxAnswers, KeepLimitsThatHaveNoQueueAndTakeDownWhatOnlyAClosedQueueReaches) {
  const Json status = Json::parse(R"({"R": {"version": 1, "execution": {"nodelist": ["n[0-3]"],
    "R_lite": [{"rank": "0-3", "children": {"core": "0"}}], "properties": {"fast": "2-3"}}}})");
  const Survey plain =
      read_flux_resources(status, Json::parse(R"({"policy": {"limits": {"duration": 60}}})"));
  EXPECT_THAT(plain.cluster.partitions,
              testing::ElementsAre(PartitionSpec{plain.default_partition, "0-3", Seconds{60}}));

  const Json config = Json::parse(R"({"queues": {"batch": {}, "debug": {"requires": ["fast"]}}})");
  Survey survey = read_flux_resources(status, config);
  read_flux_queue_states(survey, config, [](const Json& queue) {
    return Json{{"enable", true}, {"start", queue.at("name") == "debug"}};
  });
  ASSERT_EQ(survey.load.size(), 1U);
  EXPECT_EQ(survey.load[0].load, (SiteLoad{"0-1", {}, true, "its queue batch is stopped"}));
}

TEST(FluxJobspec, KeepsASlotOfSeveralCoresWhole) {
  ContractPart part = test::shell_part("", {}, "", "0");
  part.demand.request = {.resources = {{.type = "slot", .count = {2}, .with = {{"core", {3}}}}}};
  const Json slot = shepherd_jobspec({.part = part, .needs = needs_of(part)}, {})["resources"][0];
  EXPECT_EQ(slot["count"], 2);
  EXPECT_EQ(slot["with"][0]["count"], 3);
}

TEST(FluxAnswers, GiveRunningPlannedAndOwnJobs) {
  Survey survey = flux_survey();
  survey.load.clear();
  const Json jobs = Json::parse(R"([
    {"id": 1, "name": "sleep", "userid": 5, "state": 16, "ranks": "[1-2]", "t_run": 90.0, "expiration": 0.0},
    {"id": 2, "name": "next", "userid": 5, "state": 8, "nnodes": 2, "duration": 50.0,
     "annotations": {"sched": {"t_estimate": 200.0}}},
    {"id": 3, "name": "tutti-ab-4-1-0", "userid": 6, "state": 8, "urgency": 0},
    {"id": 4, "name": "tutti-ab-5-1-0", "userid": 6, "state": 64, "exception_type": "cancel", "exception_note": "no"}])");
  read_flux_jobs(survey, jobs, "ab", Time{Seconds{100}},
                 {.planned_ranks = [](std::int64_t) { return std::nullopt; }});
  ASSERT_EQ(survey.load.size(), 2U);
  EXPECT_EQ(survey.load[0].load, (SiteLoad{"1-2", {Time{Seconds{90}}, never}}));
  EXPECT_EQ(survey.load[1].load, (SiteLoad{"1-2", {Time{Seconds{200}}, Time{Seconds{250}}}}));
  EXPECT_EQ(survey.jobs.at(0).state, NativeJob::State::held);
  EXPECT_EQ(survey.jobs.at(1).fate, "ended with the exception 'cancel': no");
}

TEST(FluxJobspec, CarriesTheQueueAndTheBankButNotTheUsersEnvironment) {
  ContractPart part = test::shell_part("", {}, "vm,vm", "2-3");
  part.demand.request.partition = "debug";
  part.launch.account = "climate";
  part.launch.env = {{"LD_PRELOAD", "mine.so"}};
  const Json system = shepherd_jobspec({.part = part, .needs = needs_of(part), .allowed_ranks = "2-3"},
                                       {})["attributes"]["system"];
  EXPECT_EQ(system.at("queue"), "debug");
  EXPECT_EQ(system.at("bank"), "climate");
  EXPECT_EQ(system.at("constraints").dump(), R"({"ranks":["2-3"]})");
  EXPECT_FALSE(system.at("environment").contains("LD_PRELOAD"));
}

}  // namespace
}  // namespace tutti::agent

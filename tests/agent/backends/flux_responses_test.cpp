// Answers in the shape that flux-core 0.88 gives them. tests/flux has the same against a real instance.
#include <gmock/gmock.h>

#include "agent/backends/flux/housekeeping.hpp"
#include "agent/backends/flux/jobspecs.hpp"
#include "agent/backends/flux/reasons.hpp"
#include "agent/backends/flux/responses.hpp"
#include "agent/backends/flux/rules.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

SiteState flux_site() {
  return read_flux_resources(Json::parse(R"({
    "R": {"version": 1, "execution": {"R_lite": [{"rank": "0-3", "children": {"core": "0-1"}}], "starttime": 0.0,
          "expiration": 5000.0, "nodelist": ["vm,vm,vm,vm"], "properties": {"fast": "2-3"}}},
    "drain": {"1": {"timestamp": 1.0, "reason": "why"}}, "online": "0-2", "offline": "3", "exclude": "0"})"),
                             Json::parse(R"({
    "policy": {"jobspec": {"defaults": {"system": {"queue": "batch"}}}, "limits": {"duration": "1h"}},
    "queues": {"batch": {}, "debug": {"requires": ["fast"],
               "policy": {"limits": {"duration": 600, "job-size": {"max": {"nnodes": 1}}}}}}})"));
}

TEST(FluxResponses, GiveNodesQueuesAndOutages) {
  const SiteState site = flux_site();
  EXPECT_EQ(site.cluster.nodes.size(), 3U);
  EXPECT_EQ(site.cluster.lifetime.end, Time{Seconds{4999}});
  EXPECT_EQ(site.default_partition, "batch");
  EXPECT_THAT(site.cluster.partitions,
              testing::ElementsAre(PartitionSpec{"batch", "1-3"}, PartitionSpec{"debug", "2-3", forever, 1}));
  ASSERT_EQ(site.load.size(), 2U);
  EXPECT_EQ(site.load[0].load, (SiteLoad{"3", {}, true}));
  EXPECT_EQ(site.load[1].load, (SiteLoad{"1", {}, true}));
}

RuleVerdict flux_verdict(const char* config, ResourceRequest request, const std::string& queue, Size size) {
  request.partition = queue;
  const FluxRules rules(Json::parse(config), [](const Json& asked) {
    return Json{{"enable", true}, {"start", asked.value("name", "") != "batch"}};
  });
  return rules.check_part("ann", {std::move(request)}, size);
}

TEST(FluxRules, HoldAJobToItsQueuesLimitsOrElseTheInstances) {
  const char* config =
      R"({"policy": {"limits": {"duration": "1h", "job-size": {"max": {"ncores": 4, "ngpus": 1}}}},
    "queues": {"batch": {}, "debug": {"policy": {"limits": {"duration": 600, "job-size": {"max": {"ncores": -1}, "min": {"nnodes": 2}}}}}}})";
  const RuleVerdict batch = flux_verdict(config, shared_cores(5), "batch", {2, 5});
  EXPECT_EQ(batch.refusal, "needs 5 cores, and the limit on ncores of its queue batch is 4");
  EXPECT_EQ(batch.longest, Seconds{3600});
  EXPECT_EQ(batch.closed, "its queue batch is stopped");
  EXPECT_EQ(flux_verdict(config, whole_nodes(2), "batch", {2, 64, 8}).refusal, std::nullopt);
  EXPECT_NE(flux_verdict(config, whole_nodes(2, {.gpus = 1}), "batch", {2, 64, 8}).refusal, std::nullopt);

  const RuleVerdict debug = flux_verdict(config, whole_nodes(1, {.cores = 8}), "debug", {1, 8});
  EXPECT_TRUE(debug.too_small);
  EXPECT_EQ(debug.longest, Seconds{600});
  EXPECT_EQ(debug.closed, std::nullopt);
  EXPECT_EQ(flux_verdict(R"({"policy": {"limits": {"duration": 60}}})", whole_nodes(1), "", {1, 1}).longest,
            Seconds{60});
}

TEST(FluxErrors, OnlyTheLimitOnActiveJobsIsKnownToBeTransient) {
  using enum SiteError::Kind;
  const SiteError at_limit = classify_flux_error(SiteError("flux-job: user has max active jobs"));
  EXPECT_EQ(at_limit.kind, transient);
  EXPECT_STREQ(at_limit.what(), "flux-job: user has max active jobs");
  EXPECT_EQ(at_limit.cause(), (SiteReason{"unavailable", true}));
  EXPECT_EQ(classify_flux_error(SiteError("flux-job: user fairshare value is 0")).kind, refused);
  EXPECT_EQ(classify_flux_error(SiteError("flux timed out", unanswered)).kind, unanswered);
}

TEST(FluxHousekeeping, HoldsNodesAsTheirJobDidAndIsTimed) {
  Housekeeping housekeeping;
  const auto site_at = [&](int now, std::vector<SiteState::Load> jobs, const char* running) {
    SiteState site{.load = std::move(jobs)};
    housekeeping.add_to(site, Json::object(),
                        {{"config", {{"command", "tidy"}}}, {"running", Json::parse(running)}},
                        Time{Seconds{now}});
    return site;
  };
  const Time limit{Seconds{900}};
  EXPECT_TRUE(site_at(100, {{{"0-1", {{}, limit}}}}, "{}").has_epilog);
  const SiteState during =
      site_at(105, {}, R"({"f1": {"t_start": 102.5, "pending": "0", "allocated": "0-1"}})");
  EXPECT_EQ(during.load.at(0).load.interval.end, limit);
  EXPECT_THAT(during.epilogs, testing::IsEmpty());
  EXPECT_EQ(site_at(120, {}, "{}").epilogs.at(0).length, Seconds{18});
}

TEST(FluxJobspec, KeepsASlotOfSeveralCoresWhole) {
  BookedPart part = test::shell_part("", {}, "", "0");
  part.demand.request = {.resources = {{.type = "slot", .count = {2}, .with = {{"core", {3}}}}}};
  const Json slot = shepherd_jobspec({.part = part, .totals = totals_of(part)}, {})["resources"][0];
  EXPECT_EQ(slot["count"], 2);
  EXPECT_EQ(slot["with"][0]["count"], 3);
}

TEST(FluxResponses, GiveRunningPlannedAndOwnJobs) {
  SiteState site = flux_site();
  site.load.clear();
  const Json jobs = Json::parse(R"([
    {"id": 1, "name": "sleep", "userid": 5, "state": 16, "ranks": "[1-2]", "t_run": 90.0, "expiration": 0.0},
    {"id": 2, "name": "next", "userid": 5, "state": 8, "nnodes": 2, "duration": 50.0,
     "annotations": {"sched": {"t_estimate": 200.0}}},
    {"id": 3, "name": "tutti-ab-4-1-0", "userid": 6, "state": 8, "urgency": 0},
    {"id": 4, "name": "tutti-ab-5-1-0", "userid": 6, "state": 64, "exception_type": "cancel", "exception_note": "no"}])");
  read_flux_jobs(site, jobs, "ab", Time{Seconds{100}},
                 {.planned_ranks = [](std::int64_t) { return std::nullopt; }});
  ASSERT_EQ(site.load.size(), 2U);
  EXPECT_EQ(site.load[0].load,
            (SiteLoad{"1-2", {Time{Seconds{90}}, never}, false, "its job 1", Seconds{2}, true}));
  EXPECT_EQ(site.load[1].load, (SiteLoad{"1-2", {Time{Seconds{200}}, Time{Seconds{250}}}}));
  EXPECT_EQ(site.jobs.at(0).state, NativeJob::State::held);
  EXPECT_EQ(site.jobs.at(1).end_reason, "ended with the exception 'cancel': no");
}

TEST(FluxJobspec, CarriesTheQueueAndTheBankButNotTheUsersEnvironment) {
  BookedPart part = test::shell_part("", {}, "vm,vm", "2-3");
  part.demand.request.partition = "debug";
  part.launch.account = "climate";
  part.launch.env = {{"LD_PRELOAD", "mine.so"}};
  const Json system = shepherd_jobspec({.part = part, .totals = totals_of(part), .allowed_ranks = "2-3"},
                                       {})["attributes"]["system"];
  EXPECT_EQ(system.at("queue"), "debug");
  EXPECT_EQ(system.at("bank"), "climate");
  EXPECT_EQ(system.at("constraints").dump(), R"({"ranks":["2-3"]})");
  EXPECT_FALSE(system.at("environment").contains("LD_PRELOAD"));
}

}  // namespace
}  // namespace tutti::agent

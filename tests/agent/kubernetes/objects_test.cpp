// The Kubernetes back end's readers and writers, on objects in the API's form.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/backends/kubernetes/job_state.hpp"
#include "agent/backends/kubernetes/manifests.hpp"
#include "agent/backends/kubernetes/rules.hpp"
#include "core/formats/json.hpp"
#include "core/formats/yaml.hpp"
#include "tests/sites/backend_harness.hpp"

namespace tutti::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using State = NativeJob::State;

constexpr Time noon{1'799'150'400s};  // 2027-01-05T12:00:00Z

Json object(const std::string& yaml) { return Json::parse(to_json(load_yaml(yaml, "a test"))); }

std::shared_ptr<const KubeNode> node(const std::string& name, const std::string& spec = "{}",
                                     const std::string& labels = "{}") {
  return std::make_shared<KubeNode>(
      object(fmt::format("{{metadata: {{name: {}, labels: {}}}, spec: {}, status: {{conditions: [{{type: "
                         "Ready, status: 'True'}}], "
                         "allocatable: {{cpu: '8', memory: 8Gi, nvidia.com/gpu: '4', example.org/FPGA: '1', "
                         "hugepages-2Mi: '0'}}}}}}",
                         name, labels, spec)));
}

std::shared_ptr<const KubePod> pod(const std::string& requests, const std::string& spec = "",
                                   const std::string& metadata = "") {
  return std::make_shared<KubePod>(
      object(fmt::format("{{metadata: {{name: p, namespace: web, {}}}, spec: {{nodeName: n1, containers: "
                         "[{{resources: {{requests: {{{}}}}}}}], {}}}, "
                         "status: {{startTime: '2027-01-05T12:00:00Z'}}}}",
                         metadata, requests, spec)));
}

TEST(KubernetesObjects, QuantitiesAreReadInEveryNotation) {
  EXPECT_EQ(read_quantity("100m", milli), 100);
  EXPECT_EQ(read_quantity("1.1", milli), 1100);
  EXPECT_EQ(read_quantity("1.5Gi"), 3LL << 29);
  EXPECT_EQ(read_quantity("129e6"), 129'000'000);
  EXPECT_EQ(read_quantity("1n"), 1);
  EXPECT_EQ(read_quantity("9Ei"), 1'000'000'000'000'000);
  for (const char* text : {"", "Gi", "1GB", "-1", "inf"})
    EXPECT_EQ(read_quantity(text), std::nullopt) << text;
}

TEST(KubernetesObjects, APodRequestsWhatTheSchedulerCountsForIt) {
  EXPECT_EQ(pod("cpu: '1', memory: 1Ki",
                "overhead: {cpu: 10m}, initContainers: [{restartPolicy: Always, resources: {requests: {cpu: "
                "500m}}}, "
                "{resources: {requests: {cpu: 200m, memory: 2Ki}}}]")
                ->requests,
            (Amounts{{"cpu", 1510}, {"memory", 2048}}));
}

TEST(KubernetesNodes, OnlyNodesThatAPartCouldUseAreOfferedLessWhatTheirDaemonsTake) {
  const std::vector nodes{node("n1", "{taints: [{key: tutti/dedicated, effect: NoSchedule}]}",
                               "{big: 'true', nvidia.com/gpu.product: A100}"),
                          node("n10", "{unschedulable: true}"),
                          node("n2", "{taints: [{key: gpu, effect: NoSchedule}]}")};
  const std::vector pods{pod("cpu: 100m, memory: 1Gi", "", "ownerReferences: [{kind: DaemonSet}]")};
  KubernetesSettings settings;
  SiteState site;
  OfferedNodes(nodes, pods, settings).add_to(site);
  ASSERT_EQ(site.cluster.nodes.size(), 2U);
  EXPECT_EQ(site.cluster.nodes[0], (NodeSpec{.host = "n1",
                                             .cores = "0-6",
                                             .gpus = "0-3",
                                             .memory_mb = 7168,
                                             .properties = {"big", "big=true", "nvidia.com/gpu.product=A100"},
                                             .gpu_types = {{"a100", 4}},
                                             .gres = {{"fpga", 1}}}));
  EXPECT_EQ(site.load.at(0).load, (SiteLoad{"1", {}, true, "it is cordoned"}));

  settings.pod_template = object("{spec: {tolerations: [{key: gpu, operator: Exists}]}}");
  EXPECT_EQ(OfferedNodes(nodes, pods, settings).all().at(1).spec.host, "n2");
  settings.reserves = true;
  EXPECT_EQ(OfferedNodes(nodes, pods, settings).all().size(), 1U);
}

TEST(KubernetesNodes, PodsHoldTheirResourcesUntilTheirDeadlinesOrElseForEver) {
  const std::vector nodes{node("n1")};
  const std::vector pods{pod("cpu: 300m"), pod("cpu: 300m, nvidia.com/gpu: '1'"), pod(""),
                         pod("cpu: '2'", "activeDeadlineSeconds: 600, terminationGracePeriodSeconds: 30")};
  SiteState site;
  OfferedNodes(nodes, pods, {})
      .add_load(site, std::vector{pods[0].get(), pods[1].get(), pods[2].get(), pods[3].get()}, noon);
  ASSERT_EQ(site.load.size(), 2U);
  EXPECT_EQ(site.load[0].load.interval.end, noon + 630s);
  EXPECT_EQ(site.load[1].load.interval.end, never);
  EXPECT_EQ(site.load[1].load.use, (PartialUse{1, {{"gpu", 1}}, false}));
}

TEST(KubernetesRules, AQuotaRefusesWhatCouldNeverFitInIt) {
  const KubeQuota scoped(
      object("{spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: "
             "[high]}]}}}"));
  EXPECT_TRUE(scoped.applies("high", false));
  EXPECT_FALSE(scoped.applies("", false));

  const KubeQuota quota(
      object("{spec: {hard: {limits.cpu: '8', requests.memory: 4Gi, requests.nvidia.com/gpu: '2', "
             "requests.storage: '0'}}}"));
  const KubernetesRules rules({{{"ocean", {{"q", quota.hard}}}}, 1024});
  const Demand demand{.request = shared_cores(1), .length = 60s};
  EXPECT_EQ(rules.check_part("ocean:runner", demand, {1, 4, 2}).refusal, std::nullopt);
  EXPECT_THAT(rules.check_part("ocean", demand, {1, 5}).refusal,
              Optional(HasSubstr("5120Mi of requests.memory")));
  EXPECT_THAT(rules.check_part("ocean", demand, {1, 1, 3}).refusal, Optional(HasSubstr("nvidia.com/gpu")));
  EXPECT_EQ(rules.check_part("other", demand, {1, 99}).refusal, std::nullopt);
  EXPECT_TRUE(rules.check_parts_together("ocean", std::vector{demand, demand}, std::vector<Size>(2, {1, 3})));
}

class KubernetesJobs : public testing::Test {
 protected:
  NativeJob state_of(const std::vector<std::string>& statuses, const std::string& job_status = "{}",
                     const std::string& refusal = "") {
    const KubeJob job(
        object("{metadata: {name: j, namespace: a, annotations: {tutti/account: a}}, spec: {completions: 2}, "
               "status: " +
               job_status + "}"));
    std::deque<OwnPod> pods;
    JobAndPods own{job, {}, refusal, {}, now};
    for (const std::string& status : statuses)
      own.pods.push_back(&pods.emplace_back(
          object(fmt::format("{{spec: {{nodeName: n{}}}, status: {{{}}}}}", pods.size() + 1, status))));
    return native_job_of(own, {}, offered, ready, reserves);
  }

  const std::string running = "containerStatuses: [{state: {running: {startedAt: '2027-01-05T12:00:00Z'}}}]";
  std::vector<std::shared_ptr<const KubeNode>> nodes{node("n1"), node("n2"), node("n3")};
  OfferedNodes offered{nodes, {}, {}};
  std::vector<std::string> ready{"n1", "n2"};
  Time now{1'799'150'400s};  // 2027-01-05T12:00:00Z
  bool reserves = true;
};

TEST_F(KubernetesJobs, ALongPullIsWaitedOutAndARegistryThatIsAwayHasAMinute) {
  const auto waiting = [](const std::string& why) {
    return "startTime: '2027-01-05T12:00:00Z', conditions: [{type: Initialized, status: 'True'}], "
           "containerStatuses: [{state: {waiting: {" +
           why + "}}}]";
  };
  EXPECT_EQ(state_of({running, waiting("reason: PodInitializing")}).reason, (SiteReason{"Pulling", true}));
  reserves = false;
  EXPECT_EQ(state_of({waiting("reason: ErrImagePull, message: 'x: not found'")}).state, State::stranded);
  const std::string away = waiting("reason: ErrImagePull, message: 'connection refused'");
  EXPECT_EQ(state_of({away}).state, State::queued);
  now += 60s;
  EXPECT_EQ(state_of({away}).state, State::stranded);
}

TEST_F(KubernetesJobs, AJobRunsOnceAllItsPodsDoAndSaysWhyNotUntilThen) {
  EXPECT_EQ(state_of({running, running}).state, State::running);
  EXPECT_EQ(state_of({running, running}).ranks, "0-1");
  const NativeJob waiting =
      state_of({running,
                "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, "
                "message: '0/2 nodes are available: 2 Insufficient cpu. preemption: none.'}]"});
  EXPECT_EQ(waiting.state, State::queued);
  EXPECT_EQ(waiting.reason, (SiteReason{"Unschedulable: 2 Insufficient cpu"}));
  EXPECT_EQ(state_of({running}, "{}",
                     "Error creating: pods \"x\" is forbidden: exceeded quota: q, requested: pods=1")
                .reason,
            (SiteReason{"exceeded quota: q", true}));
  const NativeJob no_image =
      state_of({"initContainerStatuses: [{state: {waiting: {reason: InvalidImageName}}}], "
                "containerStatuses: [{state: {waiting: {reason: PodInitializing}}}]"});
  EXPECT_TRUE(no_image.permanently_refused);
}

TEST_F(KubernetesJobs, AnEndHasItsCause) {
  const std::string evicted =
      "phase: Failed, conditions: [{type: DisruptionTarget, status: 'True', reason: "
      "PreemptionByScheduler}], " +
      running;
  const std::string failed =
      "{conditions: [{type: FailureTarget, status: 'True', reason: BackoffLimitExceeded}]}";
  EXPECT_EQ(state_of({running, evicted}, failed).state, State::completing);
  EXPECT_EQ(state_of({"phase: Succeeded, " + running}).state, State::stranded);  // its peer never came
  EXPECT_EQ(state_of({"phase: Failed, reason: Error", evicted}, failed).end_reason,
            "has lost its pod on n2: PreemptionByScheduler");
  EXPECT_EQ(state_of({evicted, evicted}, failed).state, State::over);
  ready.pop_back();
  EXPECT_EQ(state_of({running, running}).end_reason, "has lost its node n2");
}

TEST_F(KubernetesJobs, PodsAskForAnEvenShareOnTheirOwnNodesAndKeepTheSitesTemplate) {
  BookedPart part = test::shell_part("", noon, "n[1-2]", "0-1");
  const PodShape whole =
      pod_shape_of({.part = part, .totals = totals_of(part), .reservation = PartId{}}, offered);
  EXPECT_EQ(whole.resources, (Variables{{"cpu", "8"}, {"memory", "8192Mi"}, {"nvidia.com/gpu", "4"}}));
  EXPECT_THAT(whole.only_on, ElementsAre("n1", "n2"));

  part = {.demand = {shared_cores(2, 6)}};
  const PodShape spread = pod_shape_of(
      {.part = part, .totals = totals_of(part), .excluded_hosts = "n1", .allowed_ranks = "1-2"}, offered);
  EXPECT_EQ(spread.pods, 2);
  EXPECT_EQ(spread.resources.at("nvidia.com/gpu"), "3");
  EXPECT_THAT(spread.only_on, ElementsAre("n2", "n3"));

  const KubernetesSettings settings{
      .pod_template = object("{spec: {containers: [{volumeMounts: [{name: data, mountPath: /data}]}]}}")};
  const Json spec = job_manifest({.account = "a:b", .image = "python", .shape = spread},
                                 settings)["spec"]["template"]["spec"];
  EXPECT_EQ(spec["serviceAccountName"], "b");
  EXPECT_EQ(spec["containers"][0]["image"], "python");
  EXPECT_EQ(spec["containers"][0]["volumeMounts"][0]["mountPath"], "/data");
}

}  // namespace
}  // namespace tutti::agent

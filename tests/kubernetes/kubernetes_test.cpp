// What is particular to Kubernetes, against real kubelets. tests/conformance has what every back end must do.
#include <fmt/core.h>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

// These few are part of `make test-sites-quick`, and share clusters to save time.
using KubernetesQuick = KubernetesSite;

TEST_F(KubernetesQuick, FilesServicesAndCommandsNeedNoSharedFileSystem) {
  kubernetes.emplace();
  federate();
  federation->write("seed", "sown\n");
  federation->write("stale", "old\n");
  const std::string job = submit(R"(duration: 3m
parts:
  - name: a
    cluster: east
    nodes: 2
    launch: per-node
    inputs: [seed, stale]
    outputs: [seed, stale, "from-*"]
    serves: {web: 8000}
    command: |
      cat seed >from-$TUTTI_NODE_RANK
      if test $TUTTI_NODE_RANK = 0; then
        echo grown >>seed; rm stale; httpd -p 8000; echo serving
        until test -e finish; do sleep 0.2; done
      else
        wget -qO- http://$TUTTI_SERVICE_A_WEB/from-0; wget -qO- http://${TUTTI_NODE_ADDRESSES%,*}:8000/from-0
      fi
  - {name: b, cluster: alpha, cores: 1, command: 'curl -s http://$TUTTI_SERVICE_A_WEB/from-0'}
)");
  await_log(job, "sown", 2);
  until("the other part", [&] { return federation->tutti({"logs", job, "b"}).output == "sown\n"; });
  EXPECT_EQ(federation->ok({"exec", job, "a", "--", "sh", "-c", "env | grep -c TICKET; touch finish"}),
            "0\n");
  expect_first_try(job);
  federation->ok({"fetch", job, "--to", "out"});
  EXPECT_EQ(federation->read("out/a/seed"), "sown\ngrown\n");
  EXPECT_EQ(federation->read("out/a/from-0") + federation->read("out/a/from-1"), "sown\nsown\n");
  EXPECT_FALSE(exists(federation->folder() / "out/a/stale"));
}

TEST_F(KubernetesQuick, LabelsAndGpusChooseNodesAndAFailedPullIsTheReason) {
  kubernetes.emplace();
  kubernetes->kubectl({"create", "serviceaccount", "trainer", "--namespace=alice"});
  federate("reservation", "[policy.scheduler]\nmax-misses = 1\n");
  federation->replace("agents/east.toml", R"(alice = "alice")", R"(alice = "alice:trainer")");
  federation->kill("east");
  federation->launch("east");
  federation->await_clusters();

  const std::string absent = submit(job_of("1m", "nodes: 1, image: 'localhost/absent:1', command: 'true'"));
  const std::string job = submit(job_of("1m", "cores: 1, gpus: 2, requires: big, command: 'sleep 600'"));
  const std::string name = native_id_of(reach(job, "running")).substr(std::string_view("alice/").size());
  EXPECT_EQ(
      kubernetes->kubectl(
          {"get", "pods", "--namespace=alice", "-l", "job-name=" + name, "-o",
           R"(jsonpath={..nodeName} {..serviceAccountName} {..spec.containers[0].resources.limits.nvidia\.com/gpu})"}),
      "n1 trainer 2");
  EXPECT_THAT(reach(absent, "failed").at("reason").text,
              AllOf(HasSubstr("cannot pull"), HasSubstr("localhost/absent:1")));
  EXPECT_THAT(
      refusal_of("duration: 1m\nparts: [{name: a, cluster: alpha, cores: 1, image: x, command: 'true'}]"),
      HasSubstr("runs no containers"));
  EXPECT_THAT(federation->ok({"doctor", "agents/east.toml"}),
              HasSubstr("runs the shepherd, and reaches this host"));
}

TEST_F(KubernetesSite, APodWithNoDeadlineHoldsItsNodeUnlessTheAgentMayPreempt) {
  kubernetes.emplace(KubernetesOptions{.is_set_aside = false});
  kubernetes->run_other("for-ever", "500m", "nodeSelector: {big: 'true'}");
  federate("placeholder");
  const std::string both = job_of("1m", "nodes: 2, command: 'echo ran'");
  EXPECT_EQ(federation->query_json({"clusters"}).items.at(1).at("guarantee").text, "estimated");
  EXPECT_EQ(
      federation->query_json({"windows", federation->job_file(job_of("1m", "nodes: 1, command: 'true'"))})
          .at("earliest")
          .kind,
      Value::Kind::map);
  EXPECT_THAT(federation->tutti({"windows", "--json", federation->job_file(both)}).output,
              HasSubstr(R"("windows":[])"));

  const auto restart = [&] {
    federation->kill("east");
    federation->launch("east");
  };
  federation->replace("agents/east.toml", "\"placeholder\"", "\"reservation\"");
  restart();
  until("the remedy",
        [&] { return federation->ok({"clusters"}).find("no node is set aside") != std::string::npos; });

  kubernetes->kubectl({"create", "priorityclass", "tutti", "--value=1000"});
  federation->append("agents/east.toml", "priority-class = 'tutti'");
  federation->replace("agents/east.toml", "start-early = '8s'", "start-early = '18s'");
  restart();
  federation->await_clusters();
  expect_first_try(submit(both));
  EXPECT_EQ(kubernetes->kubectl({"get", "pods", "-o", "name"}), "");
}

TEST_F(KubernetesSite, ACordonMovesABookingAndAnEvictionOrALostNodeFailsAPart) {
  kubernetes.emplace();
  federate();
  const std::string later = submit(job_of("1m", "nodes: 1, command: 'true'", "start: +1d"));
  const auto hosts = [&] { return reach(later, "reserved").at("parts").items.at(0).at("hosts").text; };
  const std::string first = hosts();
  kubernetes->kubectl({"cordon", first});
  until("the move", [&] { return hosts() != first; });
  kubernetes->kubectl({"uncordon", first});

  const std::string saves =
      "nodes: 2, launch: per-node, command: 'trap \"sleep 2; echo saved; exit\" TERM; echo up; sleep 600 & "
      "wait'";
  const std::string evicted = submit(job_of("10m", saves));
  await_log(evicted, "up", 2);
  kubernetes->kubectl({"drain", "n1", "--delete-emptydir-data"});
  EXPECT_THAT(reach(evicted, "failed").at("reason").text, AllOf(HasSubstr("n1"), HasSubstr("Evict")));
  await_log(evicted, "saved", 2);
  kubernetes->kubectl({"uncordon", "n1"});

  const std::string lost = submit(job_of("10m", saves));
  await_log(lost, "up", 2);
  kubernetes->switch_off("n1");
  EXPECT_THAT(reach(lost, "failed").at("reason").text, HasSubstr("lost its node n1"));
}

TEST_F(KubernetesSite, AQuotaThatIsFullIsWaitedOutAndAPlaceholdersPodHasADeadline) {
  kubernetes.emplace();
  kubernetes->kubectl({"create", "quota", "small", "--namespace=alice", "--hard=pods=1"});
  kubernetes->kubectl({"run", "own", "--namespace=alice", "--image=none"});
  federate("placeholder");
  const std::string job = submit(job_of("2m", "nodes: 1, command: 'sleep 600'"));
  await_reason(job, "exceeded quota: small");
  kubernetes->kubectl({"delete", "pod", "own", "--namespace=alice"});
  reach(job, "running");
  EXPECT_NE(
      kubernetes->kubectl({"get", "pods", "--namespace=alice", "-o", "jsonpath={..activeDeadlineSeconds}"}),
      "");
}

TEST_F(KubernetesSite, WatchesOutliveTheApiServerAndAPartItsOutage) {
  kubernetes.emplace();
  federate();
  const std::string job =
      submit(job_of("5m", "nodes: 1, command: 'echo up; until test -e finish; do sleep 0.2; done'"));
  await_log(job, "up");
  kubernetes->restart_api_server();
  kubernetes->kubectl({"label", "node", "n0", "n1", "fresh=yes"});
  const std::string needs_label =
      federation->job_file(job_of("1m", "nodes: 1, requires: fresh=yes, command: 'true'"));
  until("the label", [&] { return federation->tutti({"windows", needs_label}).exit_code == 0; });
  federation->ok({"exec", job, "a", "--", "touch", "finish"});
  expect_first_try(job);
}

TEST_F(KubernetesSite, ImagesArePulledOnEveryBookedNodeLongBeforeTheStart) {
  kubernetes.emplace();
  federate("reservation", "[policy.scheduler]\nmax-misses = 1\n");
  submit(job_of("1m", "nodes: 2, command: 'true'", "start: +2d"));
  until("a pull on each node", [&] {
    return kubernetes->kubectl({"get", "pods", "--namespace=alice", "--field-selector=status.phase=Succeeded",
                                "--sort-by=.spec.nodeName", "-o", "jsonpath={..nodeName}"}) == "n0 n1";
  });
  const std::string absent =
      submit(job_of("1m", "nodes: 1, image: 'localhost/absent:1', command: 'true'", "start: +1d"));
  EXPECT_THAT(federation->await_state(absent, "failed", std::chrono::minutes{3}).at("reason").text,
              HasSubstr("cannot pull"));
}

TEST_F(KubernetesSite, ACheckpointIsKeptFromOneBookingToTheNext) {
  kubernetes.emplace();
  federate();
  const std::string job = submit(job_of("10s",
                                        "nodes: 1, keep: [saved], command: 'cat saved && exit; trap \"echo "
                                        "checkpoint >saved; exit 75\" USR1; sleep 600 & wait'",
                                        "signal: USR1@8s\nrestarts: {when: [75], max: 1}"));
  EXPECT_THAT(output_of(job), testing::EndsWith("checkpoint"));
}

// There is no DNS or kube-proxy here, so the agent's pod has the nodes' own network in place of its Service.
TEST_F(KubernetesSite, TheShippedManifestRunsTheAgentInItsClusterUnderRestrictedPodSecurity) {
  kubernetes.emplace(KubernetesOptions{.is_set_aside = false, .has_agent_image = true});
  const std::string listen = fmt::format("tcp://{}:7470", TestKubernetes::address);
  SiteTest::federate("kubernetes:", {.init_flags = {"--listen", listen}, .start = false});
  TestKubernetes::configure(*federation, "east", "pod-template = 'pod.yaml'");
  federation->replace("agents/east.toml", "../state/agents/east", "/var/lib/tutti");
  federation->replace("agents/east.toml", "../scratch/east", "/var/lib/tutti/scratch");
  const std::string page = read_file(source_path("docs/kubernetes.md"), mebibyte);
  const Words examples = fenced_blocks_in(page, "yaml");
  federation->write("agents/pod.yaml", *std::ranges::find_if(examples, [](const std::string& text) {
                      return text.find("runAsNonRoot") != std::string::npos;
                    }));
  const std::string agents = federation->folder() / "agents";
  kubernetes->kubectl({"create", "secret", "generic", "tutti-agent", "--namespace=tutti",
                       "--from-file=agent.toml=" + agents + "/east.toml",
                       "--from-file=" + agents + "/east.key", "--from-file=" + agents + "/pod.yaml"});
  kubernetes->kubectl({"label", "namespace", "alice", "pod-security.kubernetes.io/enforce=restricted"});
  const std::string disk = kubernetes->folder() / "disk";
  run_checked({"install", "-d", "-o", "65532", disk});
  kubernetes->apply(
      fmt::format("{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: disk}}, spec: {{capacity: "
                  "{{storage: 100Gi}}, "
                  "accessModes: [ReadWriteOnce], hostPath: {{path: {}}}}}}}",
                  disk));
  const std::string version(trimmed(execute({"tutti-shepherd", "--version"}).output)
                                .substr(std::string_view("tutti-shepherd ").size()));
  federation->write("agent.yaml", read_file(source_path("config/kubernetes/agent.yaml"), mebibyte));
  federation->replace("agent.yaml", "registry.example.org/tutti:VERSION", "localhost/tutti:" + version);
  federation->replace("agent.yaml",
                      "      serviceAccountName:", "      hostNetwork: true\n      serviceAccountName:");
  federation->launch("broker");
  kubernetes->apply(federation->read("agent.yaml"));
  until("the agent",
        [&] { return federation->query_json({"clusters"}).items.at(1).at("state").text == "up"; });

  federation->write("seed", "sown\n");
  const std::string job = submit(
      fmt::format("duration: 1m\nparts: [{{name: a, cluster: east, nodes: 1, image: {}, inputs: [seed], "
                  "command: 'id -u; cat seed'}}]",
                  TestKubernetes::image));
  EXPECT_EQ(output_of(job), "1000\nsown");
}

}  // namespace
}  // namespace tutti::test

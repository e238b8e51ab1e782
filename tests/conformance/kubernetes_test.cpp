#include "tests/conformance/conformance.hpp"

namespace tutti::test {
namespace {

class Kubernetes : public KubernetesSite {
 protected:
  void start(const std::string& holds, const std::string& policy) {
    kubernetes.emplace();
    federate(holds, policy);
  }

  std::string hold_jobs_back() {
    kubernetes->run_other("other", "1", "activeDeadlineSeconds: 300");
    return "Insufficient cpu";
  }
  void let_jobs_go() { kubernetes->kubectl({"delete", "pod", "other"}); }

  std::string refuse_every_job() {
    kubernetes->kubectl({"label", "namespace", "alice", "pod-security.kubernetes.io/enforce=restricted"});
    return "violates PodSecurity";
  }

  Limit impose_a_limit() {
    kubernetes->kubectl({"create", "quota", "small", "--namespace=alice", "--hard=requests.cpu=1"});
    return {"the quota small", false};
  }

  void renumber_nodes() {
    kubernetes->switch_off("n0");
    kubernetes->kubectl({"delete", "node", "n0"});
  }

  void fill_the_queue() {
    std::string pods;
    for (int pod = 0; pod < queue_length; ++pod) {
      pods += fmt::format(
          "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: waiting-{}}}, "
          "spec: {{schedulingGates: [{{name: never}}], containers: [{{name: c, image: none}}]}}}}\n",
          pod);
    }
    kubernetes->apply(pods);
  }

  [[nodiscard]] std::int64_t requests() const { return std::ranges::count(kubernetes->requests(), '\n'); }
  [[nodiscard]] std::string leftovers() const { return kubernetes->leftovers(); }

  std::string last_node = "n1";
  Words launchers{per_node_task};

 public:
  static constexpr bool has_queue = true;
};

}  // namespace

INSTANTIATE_TYPED_TEST_SUITE_P(Kubernetes, Conformance, Kubernetes);

}  // namespace tutti::test

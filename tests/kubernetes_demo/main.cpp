// `make demo-kubernetes`: one job on real Kubernetes, real Slurm and a local cluster, which are started for
// it in a private network.
#include <fmt/core.h>

#include "tests/narration/narration.hpp"
#include "tests/sites/kubernetes_cluster.hpp"
#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

void perform() {
  for (const auto& skip_reason : {TestKubernetes::skip_reason(), TestSlurmCluster::skip_reason()}) {
    if (skip_reason) throw std::runtime_error(*skip_reason);
  }
  fmt::print("Starting a Kubernetes cluster of two kubelets, a Slurm cluster, a broker and three agents.\n");
  std::fflush(stdout);
  const TestKubernetes cloud;
  const TestSlurmCluster east;
  TestFederation federation(
      {.clusters = {{"cloud", cloud.source()}, {"east", east.source()}, {"alpha", "1x1"}},
       .init_flags = {"--holds", "cloud=reservation"},
       .start = false,
       .pause = Millis{250}});
  TestKubernetes::configure(federation, "cloud");
  federation.start();
  show("$ tutti clusters", federation.ok({"clusters"}));

  const std::string description = clock_job({"east", "alpha"}) + TestKubernetes::clock_part("cloud");
  show("Each part of this job prints its clock:", description);
  const std::string job = federation.submit(description);
  federation.await_state(job, "reserved");
  show("$ tutti bookings", federation.ok({"bookings"}));
  show("$ kubectl get jobs --namespace alice", cloud.kubectl({"get", "jobs", "--namespace", "alice"}) + '\n');

  await_completion(federation, job);
  show("$ tutti logs " + job, federation.ok({"logs", job}));
  fmt::print("\nStart skew: {:.1f} ms.\n", start_skew(federation, job).count());
}

}  // namespace
}  // namespace tutti::test

int main() try {
  tutti::test::catch_interrupts();
  tutti::test::perform();
} catch (const std::exception& error) {
  fmt::print(stderr, "demo-kubernetes: {}\n", error.what());
  return 1;
}

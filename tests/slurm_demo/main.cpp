// `make demo-slurm`: jobs on two real Slurm clusters, which are started for them on loopback.
#include <fmt/core.h>

#include "tests/narration/narration.hpp"
#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"
#include "tests/slurm_demo/preemption.hpp"

namespace tutti::test {
namespace {

void start_together(TestFederation& federation, const TestSlurmCluster& east, const TestSlurmCluster& west) {
  show("$ tutti clusters", federation.ok({"clusters"}));

  const std::string description = clock_job({"east", "west"});
  show("Someone else's job has west1. Ours needs a node on each cluster at once:", description);
  const std::string job = federation.submit(description);
  federation.await_state(job, "reserved");
  show("$ tutti bookings", federation.ok({"bookings"}));
  show("In Slurm's queue on west, inside a reservation:",
       west.run({"squeue", "-o", "%.5i %.22j %.9T %.22v %N"}) + '\n');

  await_completion(federation, job);
  show("$ tutti logs " + job, federation.ok({"logs", job}));
  await(federation, "the reservations to go", [&] { return east.is_empty() && west.reservations().empty(); });
  fmt::print("\nStart skew: {:.1f} ms. Both reservations have been given back.\n",
             start_skew(federation, job).count());
}

void perform() {
  if (const auto skip_reason = TestSlurmCluster::skip_reason()) throw std::runtime_error(*skip_reason);
  fmt::print("Starting two Slurm clusters with default scheduler settings, a broker and two agents.\n");
  const TestSlurmCluster east({.name = "east", .fast_scheduling = false});
  const TestSlurmCluster west({.name = "west", .fast_scheduling = false});
  west.run(
      {"sbatch", "--job-name=local", "--nodelist=west1", "--exclusive", "--time=30", "--wrap", "sleep 600"});
  west.await("the local job", [&] { return !west.run({"squeue", "-h", "-tR"}).empty(); });
  TestFederation federation({.clusters = {{"east", east.source()}, {"west", west.source()}},
                             .policy = "[policy.preemption]\ndelay = '0s'\n",
                             .pause = Millis{250}});
  start_together(federation, east, west);
  west.run({"scancel", "--name=local"});
  preempt_an_mpi_program(federation);
}

}  // namespace
}  // namespace tutti::test

int main() try {
  tutti::test::catch_interrupts();
  tutti::test::perform();
} catch (const std::exception& error) {
  fmt::print(stderr, "demo-slurm: {}\n", error.what());
  return 1;
}

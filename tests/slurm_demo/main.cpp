// `make demo-slurm`: one job on two real Slurm clusters, which are started for it on loopback.
#include <fmt/core.h>

#include <csignal>

#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

volatile std::sig_atomic_t interrupted = 0;

void show(const std::string& heading, const std::string& text) {
  if (interrupted != 0) throw std::runtime_error("interrupted; the demo has been cleared away");
  fmt::print("\n{}\n\n{}", heading, text);
  std::fflush(stdout);
}

void perform() {
  if (const auto obstacle = SlurmCluster::obstacle()) throw std::runtime_error(*obstacle);
  fmt::print("Starting two Slurm clusters with default scheduler settings, a broker and two agents.\n");
  const SlurmCluster east({.name = "east", .brisk = false});
  const SlurmCluster west({.name = "west", .brisk = false});
  west.run(
      {"sbatch", "--job-name=local", "--nodelist=west1", "--exclusive", "--time=30", "--wrap", "sleep 600"});
  Federation federation({.clusters = {{"east", east.source()}, {"west", west.source()}}});
  federation.until("the local job", [&] { return !west.run({"squeue", "-h", "-tR"}).empty(); });
  show("$ tutti clusters", federation.ok({"clusters"}));

  const std::string description = clock_job({"east", "west"});
  show("Someone else's job has west1. Ours needs a node on each cluster at once:", description);
  const std::string job = federation.submit(description);
  federation.reach(job, "reserved");
  show("$ tutti bookings", federation.ok({"bookings"}));
  show("In Slurm's queue on west, inside a reservation:",
       west.run({"squeue", "-o", "%.5i %.22j %.9T %.22v %N"}) + '\n');

  federation.until(
      "the job to end", [&] { return interrupted != 0 || federation.state(job) == "completed"; },
      Seconds{90});
  show("$ tutti logs " + job, federation.ok({"logs", job}));
  federation.until("the reservations to go", [&] { return east.is_empty() && west.reservations().empty(); });
  fmt::print("\nStart skew: {:.1f} ms. Both reservations have been given back.\n",
             start_skew(federation, job).count());
}

}  // namespace
}  // namespace tutti::test

int main() try {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, [](int) { tutti::test::interrupted = 1; });
  tutti::test::perform();
} catch (const std::exception& error) {
  fmt::print(stderr, "demo-slurm: {}\n", error.what());
  return 1;
}

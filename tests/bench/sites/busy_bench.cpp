// How many cross-cluster jobs start at their first try on two Slurm clusters that local jobs keep full.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <random>
#include <thread>

#include "core/model/text.hpp"
#include "tests/bench/sites/on_slurm.hpp"
#include "tests/sites/history.hpp"

namespace tutti::test {
namespace {

constexpr Seconds warm_up{45};
constexpr Seconds between_jobs{30};
constexpr Seconds longest_tail{900};
constexpr std::size_t local_backlog = 4;

// The length of an epilog follows from its job's id, so that a seed repeats it.
SlurmClusterOptions busy_options(const std::string& name) {
  return {.name = name,
          .nodes = 8,
          .fast_scheduling = false,
          .settings = {{"KillWait", ""}, {"MessageTimeout", ""}},
          .scripts = {{"Epilog", "sleep $((10 + SLURM_JOB_ID * 7 % 11))"}}};
}

class BusySites {
 public:
  explicit BusySites(std::uint32_t seed) : local_random_(seed), random_(~seed) {}

  // Returns the jobs as they ended.
  std::vector<Value> run(int count) {
    const auto began = std::chrono::steady_clock::now();
    Words jobs;
    while (std::ssize(jobs) < count || !federation_.query_json({"jobs"}).items.empty()) {
      const auto due = began + warm_up + between_jobs * std::ssize(jobs);
      const auto now = std::chrono::steady_clock::now();
      if (now > due + longest_tail) throw std::runtime_error("jobs are left:\n" + federation_.ok({"jobs"}));
      if (now >= due && std::ssize(jobs) < count) jobs.push_back(submit_one());
      top_up(east_);
      top_up(west_);
      std::this_thread::sleep_for(Seconds{3});
    }
    std::vector<Value> ended;
    for (const std::string& job : jobs) ended.push_back(federation_.await_state(job, "completed"));
    return ended;
  }

 private:
  std::string submit_one() {
    return federation_.submit(fmt::format(R"(duration: 30s
parts:
  - {{name: a, cluster: east, nodes: {}, command: sleep 5}}
  - {{name: b, cluster: west, nodes: 1, command: sleep 5}}
)",
                                          1 + random_() % 2));
  }

  // Local jobs run into their limits, and half of them then have to be killed.
  void top_up(const TestSlurmCluster& cluster) {
    const std::string waiting = cluster.run({"squeue", "-h", "--states=pending", "--name=local", "-o%i"});
    for (std::size_t count = split(waiting, '\n').size(); count < local_backlog; ++count) {
      cluster.run({"sbatch", "--job-name=local", "--exclusive", "--output=/dev/null",
                   local_random_() % 3 == 0 ? "--nodes=2" : "--nodes=1",
                   local_random_() % 2 == 0 ? "--time=2" : "--time=1",
                   local_random_() % 2 == 0 ? "--wrap=trap '' TERM; sleep 300" : "--wrap=sleep 300"});
    }
  }

  std::mt19937 local_random_;
  std::mt19937 random_;
  TestSlurmCluster east_{busy_options("east")};
  TestSlurmCluster west_{busy_options("west")};
  TestFederation federation_{{.clusters = {{"east", east_.source()}, {"west", west_.source()}}}};
};

void busy_sites(benchmark::State& state) {
  BusySites sites(static_cast<std::uint32_t>(state.range(1)));
  std::vector<Value> jobs;
  for ([[maybe_unused]] auto iteration : state) jobs = sites.run(static_cast<int>(state.range(0)));
  double first_tries = 0;
  double planned_again = 0;
  double waits = 0;
  for (const Value& job : jobs) {
    if (was_planned_again(job)) fmt::print(stderr, "job {}:\n{}", job.at("id").text, history_of(job));
    first_tries += missed_a_start(job) ? 0 : 1;
    planned_again += was_planned_again(job) ? 1 : 0;
    waits += job.at("start").as_number() - job.at("submitted").as_number();
  }
  state.counters["first_try_starts"] = first_tries;
  state.counters["planned_again"] = planned_again;
  state.counters["mean_wait_s"] = waits / static_cast<double>(jobs.size());
}
BENCHMARK_CAPTURE(on_slurm, busy_sites, busy_sites)
    ->Name("busy_sites")
    ->ArgNames({"jobs", "seed"})
    ->ArgsProduct({{20}, {1, 2, 3}})
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test

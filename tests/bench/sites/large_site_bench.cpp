// What it costs an agent to learn the state of a very large Slurm cluster.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/formats/file.hpp"
#include "core/model/text.hpp"
#include "tests/bench/sites/on_slurm.hpp"

namespace tutti::test {
namespace {

// The CPU time of the process and of the commands that it has waited for, in user and in system mode.
double cpu_seconds_of(pid_t pid) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid), mebibyte);
  const auto after_name = split(std::string_view(stat).substr(stat.rfind(')') + 2), ' ');
  std::int64_t ticks = 0;
  for (const std::size_t field : {11, 12, 13, 14}) ticks += parse_digits(after_name.at(field)).value();
  return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

// Each component of a heterogeneous job is a job to Slurm's listings, and one sbatch makes many. A waiting
// array would be a single record. None may start, since most nodes do not exist.
void queue_jobs(const TestSlurmCluster& cluster, std::int64_t count) {
  constexpr std::int64_t at_once = 100;
  Words sbatch{"sbatch"};
  for (std::int64_t made = 0; made < at_once; ++made)
    sbatch.insert(sbatch.end(), {"--time=60", "--begin=now+1day", ":"});
  sbatch.back() = "--wrap=true";
  for (; count > 0; count -= at_once) cluster.run(sbatch);
}

// The agent's start and its first read of the site, which has nothing to reuse, are counted together.
void read_large_site(benchmark::State& state) {
  const TestSlurmCluster east(
      {.nodes = 1,
       .absent_nodes = static_cast<int>(state.range(0)) - 1,
       .lines = "PartitionName=long Nodes=ALL\nPartitionName=debug Nodes=ALL",
       .settings = {{"MaxJobCount", "100000"}, {"MessageTimeout", "60"}, {"SchedulerParameters", "defer"}}});
  queue_jobs(east, state.range(1));
  TestFederation federation({.clusters = {{"east", east.source()}},
                             .start = false,
                             .agent_settings = {{"east", "poll-interval = '1h'"}}});
  for ([[maybe_unused]] auto iteration : state) federation.start();
  state.counters["agent_cpu_s"] = cpu_seconds_of(federation.daemon("east").pid());
}
BENCHMARK_CAPTURE(on_slurm, read_large_site, read_large_site)
    ->Name("read_large_site")
    ->ArgNames({"nodes", "jobs"})
    ->Args({20'000, 20'000})
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test

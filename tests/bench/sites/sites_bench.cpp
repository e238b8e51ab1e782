// Start skew on real Slurm clusters with Slurm's default scheduling intervals, and on a real Flux instance.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "tests/sites/flux_instance.hpp"
#include "tests/sites/skew.hpp"
#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {
namespace {

void measure_starts(benchmark::State& state, const std::map<std::string, std::string>& clusters) {
  using Clock = std::chrono::steady_clock;
  TestFederation federation({.clusters = clusters});
  Words names;
  for (const auto& [name, source] : clusters) names.push_back(name);
  std::vector<double> skews;
  std::vector<double> waits;
  for ([[maybe_unused]] auto iteration : state) {
    const Clock::time_point submitted = Clock::now();
    const std::string job = federation.submit(clock_job(names));
    federation.await_state(job, "reserved");
    waits.push_back(std::chrono::duration<double, std::milli>(Clock::now() - submitted).count());
    skews.push_back(start_skew(federation, job).count());
  }
  for (auto [name, samples] : {std::pair{"skew_ms", skews}, {"to_reserved_ms", waits}}) {
    std::ranges::sort(samples);
    state.counters[std::string(name) + "_median"] = samples[samples.size() / 2];
    state.counters[std::string(name) + "_worst"] = samples.back();
  }
}

void two_slurm_clusters(benchmark::State& state) {
  if (const auto skip_reason = TestSlurmCluster::skip_reason())
    return state.SkipWithError(skip_reason->c_str());
  const TestSlurmCluster east({.name = "east", .fast_scheduling = false});
  const TestSlurmCluster west({.name = "west", .fast_scheduling = false});
  measure_starts(state, {{"east", east.source()}, {"west", west.source()}});
}
BENCHMARK(two_slurm_clusters)->Iterations(7)->Unit(benchmark::kSecond);

void flux_slurm_and_local(benchmark::State& state) {
  for (const auto& skip_reason : {FluxInstance::skip_reason(), TestSlurmCluster::skip_reason()}) {
    if (skip_reason) return state.SkipWithError(skip_reason->c_str());
  }
  const FluxInstance north;
  const TestSlurmCluster east({.fast_scheduling = false});
  measure_starts(state, {{"north", north.source()}, {"east", east.source()}, {"alpha", "1x1"}});
}
BENCHMARK(flux_slurm_and_local)->Iterations(7)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test

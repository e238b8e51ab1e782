// How often an agent with default settings calls a Slurm controller, by the controller's own count.
#include <benchmark/benchmark.h>

#include <regex>
#include <thread>

#include "tests/bench/sites/on_slurm.hpp"
#include "tests/sites/skew.hpp"

namespace tutti::test {
namespace {

// Counts the calls of every kind but those that the nodes and sdiag itself make.
std::int64_t calls_so_far(const TestSlurmCluster& cluster) {
  static const std::regex row(R"(([A-Z_]+) +\( *\d+\) +count:(\d+))");
  static const std::regex not_the_agents("MESSAGE_.*|.*COMPLETE.*|REQUEST_STATS_INFO");
  std::string listing = cluster.run({"sdiag"});
  listing = listing.substr(0, listing.find("statistics by user"));
  std::int64_t calls = 0;
  for (std::sregex_iterator found(listing.begin(), listing.end(), row), end; found != end; ++found) {
    if (!std::regex_match(found->str(1), not_the_agents)) calls += std::stoll(found->str(2));
  }
  return calls;
}

double calls_a_minute(const TestSlurmCluster& cluster, const std::function<void()>& meanwhile) {
  const std::int64_t before = calls_so_far(cluster);
  const auto began = std::chrono::steady_clock::now();
  meanwhile();
  const std::chrono::duration<double, std::ratio<60>> minutes = std::chrono::steady_clock::now() - began;
  return static_cast<double>(calls_so_far(cluster) - before) / minutes.count();
}

void stay_idle() { std::this_thread::sleep_for(Seconds{120}); }

// One job is always on its way to the barrier.
void start_jobs(TestFederation& federation) {
  for (int count = 0; count < 6; ++count)
    federation.await_state(federation.submit(clock_job({"east", "alpha"})), "completed", Seconds{300});
}

void controller_calls(benchmark::State& state) {
  const TestSlurmCluster east({.nodes = 4, .fast_scheduling = false});
  TestFederation federation({.clusters = {{"east", east.source()}, {"alpha", "1x1"}}, .pause = Millis{250}});
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["idle_a_minute"] = calls_a_minute(east, stay_idle);
    federation.await_state(federation.submit(clock_job({"east"}, "not-before: +1d\n")), "reserved");
    state.counters["booked_a_minute"] = calls_a_minute(east, stay_idle);
    state.counters["starting_a_minute"] = calls_a_minute(east, [&] { start_jobs(federation); });
  }
}
BENCHMARK_CAPTURE(on_slurm, controller_calls, controller_calls)
    ->Name("controller_calls")
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test

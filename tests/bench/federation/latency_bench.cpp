// Measures the delays that users notice, on the real programs: how soon and how close together parts start,
// and how soon a killed broker is back.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "client/session/broker_client.hpp"
#include "tests/bench/federation/http_clients.hpp"
#include "tests/bench/federation/workload.hpp"

namespace tutti::test {
namespace {

Words print_clock() { return {"date", "+%s.%N"}; }

void report_spread(benchmark::State& state, const std::string& name, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  state.counters[name + "_p50_ms"] = 1000 * seconds[seconds.size() / 2];
  state.counters[name + "_p99_ms"] = 1000 * seconds[(seconds.size() - 1) * 99 / 100];
}

JobSpec job_on_all(const FederationOptions& options) {
  JobSpec job{.duration = Seconds{60}};
  for (const auto& [name, source] : options.clusters) {
    job.parts.push_back(
        {.name = name, .clusters = {name}, .request = whole_nodes(1), .launch = {.command = print_clock()}});
  }
  return job;
}

// The skew of the same commands started one after another by this process: what the host alone costs.
double bare_skew(std::int64_t count) {
  std::vector<std::unique_ptr<ChildProcess>> children(count);
  for (auto& child : children)
    child = std::make_unique<ChildProcess>(Invocation{.argv = print_clock(), .env = test_environment()});
  std::vector<double> clocks;
  clocks.reserve(count);
  for (const auto& child : children) clocks.push_back(std::stod(child->finish("", {Seconds{10}}).output));
  return std::ranges::max(clocks) - std::ranges::min(clocks);
}

// The time from submission to running has three stages: `commit`, a wait for the next whole second, and the
// `launch` of the last part.
void start_together(benchmark::State& state) {
  const std::string address = fmt::format("127.0.0.1:{}", free_loopback_port());
  auto options = clusters_of(state.range(0), "4x4");
  options.policy = fmt::format("[web]\nlisten = '{}'", address);
  TestFederation federation(options);
  const EventStreams streams(address, token_of(federation), state.range(1));
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  std::vector<double> skews;
  std::vector<double> bare_skews;
  std::vector<double> commits;
  std::vector<double> launches;
  while (state.KeepRunning()) {
    const auto submitted = std::chrono::system_clock::now();
    const auto id = broker.ask<client::Accepted>(client::Submit{job_on_all(options)}).job;
    const auto job = broker.await_end(id);
    std::vector<double> clocks;
    clocks.reserve(job.parts.size());
    for (const auto& part : job.parts)
      clocks.push_back(std::stod(broker.ask<client::Log>(client::ReadLog{id, part.name}).bytes));
    skews.push_back(std::ranges::max(clocks) - std::ranges::min(clocks));
    const auto reserved = std::ranges::find(job.history, JobState::reserved, &Event::state);
    commits.push_back(std::chrono::duration<double>(reserved->at - submitted).count());
    launches.push_back(std::ranges::max(clocks) - static_cast<double>(job.start->time_since_epoch().count()));
    bare_skews.push_back(bare_skew(state.range(0)));
  }
  report_spread(state, "skew", skews);
  report_spread(state, "bare_skew", bare_skews);
  report_spread(state, "commit", commits);
  report_spread(state, "launch", launches);
  if (state.range(1) > 0)
    state.counters["fewest_events_in_a_stream"] = static_cast<double>(streams.fewest_events());
}
BENCHMARK(start_together)
    ->ArgNames({"clusters", "event_streams"})
    ->Args({3, 0})
    ->Args({3, 1000})
    ->Args({10, 0})
    ->Iterations(100)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

// Submits jobs for tomorrow. The broker books as many as its policy allows, and the rest stay pending.
JobSpec fill_queue(client::BrokerClient& broker, const FederationOptions& options, std::int64_t count) {
  auto job = job_on_all(options);
  job.not_before = a_day_ahead();
  submit_all(broker, std::vector<client::RequestBody>(count, client::Submit{job}));
  return job;
}

// Measures from SIGKILL until every agent has reconnected and a new job is accepted.
void restart_broker(benchmark::State& state) {
  const auto options = clusters_of(3, "64x4");
  TestFederation federation(options);
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  const auto job = fill_queue(broker, options, state.range(0));
  while (state.KeepRunning()) {
    federation.kill("broker");
    federation.launch("broker");
    federation.await_clusters();
    broker.ask<client::Accepted>(client::Submit{job});
  }
}
BENCHMARK(restart_broker)
    ->ArgName("jobs")
    ->Arg(0)
    ->Arg(10'000)
    ->Iterations(5)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

// Measures what the status page fetches for one update, with every job booked. The time
// includes starting curl.
void update_status_page(benchmark::State& state) {
  const auto address = fmt::format("127.0.0.1:{}", free_loopback_port());
  auto options = clusters_of(3, "64x4");
  options.policy =
      fmt::format("[policy.scheduler]\nqueue-policy = 'conservative'\n[web]\nlisten = '{}'", address);
  const TestFederation federation(options);
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  fill_queue(broker, options, state.range(0));
  await_bookings(federation, broker);
  while (state.KeepRunning()) {
    const auto fetched = execute({"curl", "--silent", "--fail", "--noproxy", "*", address + "/overview.json",
                                  address + "/timeline.json?all=1&span=100000"});
    if (fetched.exit_code != 0) state.SkipWithError("curl failed");
    state.PauseTiming();
    std::this_thread::sleep_for(Seconds{2});
    state.ResumeTiming();
  }
}
BENCHMARK(update_status_page)
    ->ArgName("jobs")
    ->Arg(0)
    ->Arg(10'000)
    ->Iterations(5)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tutti::test

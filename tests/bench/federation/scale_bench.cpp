// Measures how the real programs cope with many jobs and many clusters, with encryption and with
// their stores on disk.
#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "core/net/server.hpp"
#include "tests/bench/federation/workload.hpp"

namespace tutti::test {
namespace {

using Stopwatch = std::chrono::steady_clock;

double milliseconds_since(Stopwatch::time_point start) {
  return std::chrono::duration<double, std::milli>(Stopwatch::now() - start).count();
}

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

// Measures from the first submission until the last job is committed on all of its clusters.
void commit_jobs(benchmark::State& state) {
  const TestFederation federation(large_clusters(state.range(0)));
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  const auto jobs = random_jobs(state.range(1), state.range(0));
  while (state.KeepRunning()) {
    submit_all(broker, jobs);
    await_bookings(federation, broker);
  }
  state.SetItemsProcessed(state.range(1));
}
BENCHMARK(commit_jobs)
    ->ArgNames({"clusters", "jobs"})
    ->Args({10, 2000})
    ->Args({100, 2000})
    ->Args({10, 20'000})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

double resident_megabytes(pid_t pid) {
  double size_pages = 0;
  double resident_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> size_pages >> resident_pages;
  return resident_pages * getpagesize() / 1e6;
}

// Times `tutti submit` for an array of two-cluster jobs that all have to wait, and measures the broker's
// memory once it has planned as many of them as the default policy allows.
void submit_array(benchmark::State& state) {
  TestFederation federation;
  const std::string file = federation.job_file(fmt::format(
      "array: 1-{}\nduration: 1h\nnot-before: +1d\n"
      "parts: [{{cluster: alpha, nodes: 1, command: 'true'}}, {{cluster: beta, nodes: 1, command: 'true'}}]",
      state.range(0)));
  while (state.KeepRunning()) federation.ok({"submit", file});
  federation.await_state("64", "reserved");
  state.counters["broker_MB"] = resident_megabytes(federation.daemon("broker").pid());
}
BENCHMARK(submit_array)->Arg(100)->Arg(100'000)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

void echo_until(const std::stop_token& stop, const net::BrokerEndpoint& endpoint) {
  net::BlockingConnection connection(endpoint);
  connection.send("hello");
  while (!stop.stop_requested()) {
    if (const auto received = connection.receive(Millis{500});
        received.kind == net::ReceiveResult::Kind::message)
      connection.send(received.bytes);
  }
}

// The median time to send 1 KB to every peer and have it back, over the same kind of sockets
// but with no broker or agent behind them.
double bare_fan_out_ms(std::size_t peers, std::size_t rounds) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  net::EventLoop loop;
  std::optional<net::Server> server;
  std::set<std::string> routes;
  std::size_t heard = 0;
  std::vector<double> samples;
  Stopwatch::time_point sent;
  const auto gather = [&](const net::IncomingMessage& message) {
    routes.emplace(message.route);
    if (++heard % peers != 0) return;
    if (heard > peers) samples.push_back(milliseconds_since(sent));
    if (samples.size() == rounds) return loop.stop();
    sent = Stopwatch::now();
    for (const auto& route : routes) server->send(route, std::string(1024, 'x'));
  };
  const auto keys = net::generate_keys();
  server.emplace(loop, "tcp://127.0.0.1:*", keys,
                 net::Server::Handlers{[](std::string_view) { return true; }, gather, [] {}});
  std::vector<std::jthread> echoes;
  while (echoes.size() < peers)
    echoes.emplace_back(echo_until,
                        net::BrokerEndpoint{server->url(), keys.public_key, net::generate_keys()});
  loop.run();
  for (auto& echo : echoes) echo.request_stop();
  return median_of(samples);
}

// Measures `tutti windows` for a job with one part on each cluster. Every cluster has about 60 bookings.
void find_windows(benchmark::State& state) {
  const auto clusters = state.range(0);
  const TestFederation federation(large_clusters(clusters));
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  submit_all(broker, random_jobs(20 * clusters, clusters));
  await_bookings(federation, broker);
  JobSpec job{.duration = std::chrono::hours{1}, .not_before = a_day_ahead()};
  for (std::int64_t index = 0; index < clusters; ++index) {
    job.parts.push_back({.name = cluster_name(index),
                         .clusters = {cluster_name(index)},
                         .request = whole_nodes(64),
                         .launch = {.command = {"true"}}});
  }
  std::vector<double> samples;
  while (state.KeepRunning()) {
    const auto asked = Stopwatch::now();
    if (broker.ask<client::Windows>(client::FindWindows{job, state.range(1) != 0}).windows.empty())
      state.SkipWithError("no window");
    samples.push_back(milliseconds_since(asked));
  }
  const double bare = bare_fan_out_ms(clusters, samples.size());
  state.counters["median_ms"] = median_of(samples);
  state.counters["bare_ms"] = bare;
  state.counters["times_bare"] = median_of(samples) / bare;
}
BENCHMARK(find_windows)
    ->ArgNames({"clusters", "alternatives"})
    ->Args({100, 0})
    ->Args({100, 1})
    ->Iterations(51)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

double cpu_seconds_of(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  clock_getcpuclockid(pid, &clock);
  clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

void idle_agent(benchmark::State& state) {
  constexpr Seconds watched{10};
  TestFederation federation(large_clusters(1));
  const auto pid = federation.daemon(cluster_name(0)).pid();
  const double before = cpu_seconds_of(pid);
  while (state.KeepRunning()) std::this_thread::sleep_for(watched);
  state.counters["resident_MB"] = resident_megabytes(pid);
  state.counters["percent_of_core"] =
      100 * (cpu_seconds_of(pid) - before) / static_cast<double>(watched.count());
}
BENCHMARK(idle_agent)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test

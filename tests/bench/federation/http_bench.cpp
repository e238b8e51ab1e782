// Compares the rate of submission over HTTP with that over the command line's own connection.
#include <benchmark/benchmark.h>

#include <atomic>
#include <map>
#include <thread>

#include "core/formats/job_writer.hpp"
#include "tests/bench/federation/http_clients.hpp"
#include "tests/bench/federation/workload.hpp"

namespace tutti::test {
namespace {

constexpr std::int64_t clusters_used = 10;
constexpr std::int64_t jobs_a_run = 10'000;

struct Rates {
  double accepted = 0;  // jobs a second, until the last is accepted
  double booked = 0;    // and until the last is booked
};

// Like that many connections over HTTP, each client has one submission under way at a time.
void submit_from_several(const std::filesystem::path& config, const std::vector<client::RequestBody>& jobs,
                         std::size_t clients) {
  std::atomic<std::size_t> taken = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < clients) {
    threads.emplace_back([&] {
      client::BrokerClient broker(config);
      for (std::size_t index = taken++; index < jobs.size(); index = taken++)
        broker.ask<client::Accepted>(jobs[index]);
    });
  }
}

enum class Way { one_native_connection, several_native_connections, http };

// Each run has a new federation.
Rates rates_of_submission(Way way, std::size_t connections, bool with_tls) {
  using Clock = std::chrono::steady_clock;
  const std::string address = fmt::format("127.0.0.1:{}", free_loopback_port());
  FederationOptions options = large_clusters(clusters_used);
  options.policy += fmt::format("\n[web]\nlisten = '{}'\nrequests-per-second = 1000000\n{}", address,
                                with_tls ? "certificate = 'web.pem'" : "");
  options.start = false;
  TestFederation federation(options);
  execute({"sh", "-c",
           "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker -addext "
           "subjectAltName=IP:127.0.0.1 -keyout - >web.pem"},
          {}, federation.folder());
  federation.start();
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  const std::string token = token_of(federation);
  const auto jobs = random_jobs(jobs_a_run, clusters_used);
  std::vector<std::string> bodies;
  bodies.reserve(jobs.size());
  for (const auto& job : jobs) bodies.push_back(to_json(job_file_of(std::get<client::Submit>(job).job)));

  auto began = Clock::now();
  const auto rate_so_far = [&] {
    return jobs_a_run / std::chrono::duration<double>(Clock::now() - began).count();
  };
  if (way == Way::one_native_connection) submit_all(broker, jobs);
  if (way == Way::several_native_connections)
    submit_from_several(federation.folder() / "users/alice.toml", jobs, connections);
  if (way == Way::http)
    submit_all_over_http(address, token, with_tls, bodies, connections, [&] { began = Clock::now(); });
  const double accepted = rate_so_far();
  await_bookings(federation, broker);
  return {accepted, rate_so_far()};
}

// The ways take turns, so that a change in the host's other load falls on all.
void submit_over_http(benchmark::State& state) {
  constexpr std::int64_t most_native_connections = 16;
  const std::int64_t connections = state.range(0);
  std::map<Way, Rates> sums{{Way::one_native_connection, {}}, {Way::http, {}}};
  if (connections <= most_native_connections) sums[Way::several_native_connections];
  while (state.KeepRunning()) {
    for (auto& [way, sum] : sums) {
      const Rates run = rates_of_submission(way, connections, state.range(1) != 0);
      sum = {sum.accepted + run.accepted, sum.booked + run.booked};
    }
  }
  const Rates& native = sums[Way::one_native_connection];
  const Rates& http = sums[Way::http];
  state.counters["native_booked_per_s"] = {native.booked, benchmark::Counter::kAvgIterations};
  state.counters["http_booked_per_s"] = {http.booked, benchmark::Counter::kAvgIterations};
  state.counters["booked_ratio"] = http.booked / native.booked;
  state.counters["accepted_ratio"] = http.accepted / native.accepted;
  if (const auto several = sums.find(Way::several_native_connections); several != sums.end())
    state.counters["booked_ratio_to_as_many_native"] = http.booked / several->second.booked;
}
BENCHMARK(submit_over_http)
    ->ArgNames({"connections", "tls"})
    ->Args({256, 0})
    ->Args({256, 1})
    ->Args({16, 1})
    ->Iterations(3)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tutti::test

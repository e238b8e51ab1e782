// Measures how soon a standby replaces the leader, and what PostgreSQL costs against SQLite.
#include <benchmark/benchmark.h>

#include <csignal>
#include <thread>

#include "core/net/loop.hpp"
#include "tests/bench/federation/workload.hpp"
#include "tests/federation/standby_site.hpp"

namespace tutti::test {
namespace {

double seconds_of(Millis span) { return std::chrono::duration<double>(span).count(); }

enum class LeaderFault { killed, frozen, cut_off, cut_off_from_members };

// The leader fails just before the go of a fixed start. `serving_s` is the time until another broker has
// accepted a job, and `start_late_s` is how late the last part of the fixed start began.
void replace_leader(benchmark::State& state, LeaderFault fault) {
  if (const auto reason = StandbySite::skip_reason()) return state.SkipWithError(reason->c_str());
  constexpr std::int64_t clusters = 3;
  FederationOptions options = large_clusters(clusters);
  if (state.range(0) == 0) options.policy.clear();
  StandbySite site(options);
  TestFederation& federation = *site.federation;
  auto settings = client::read_client_settings(federation.folder() / "users/alice.toml");
  settings.timeout = Seconds{60};
  client::BrokerClient before(settings);
  auto jobs = random_jobs(10'001, clusters);
  const client::RequestBody last = std::move(jobs.back());
  jobs.pop_back();
  submit_all(before, std::move(jobs));
  if (state.range(0) != 0) await_bookings(federation, before);

  JobSpec fixed = std::get<client::Submit>(last).job;
  fixed.not_before.reset();
  for (PartSpec& part : fixed.parts) part.launch.command = {"date", "+%s%3N"};
  fixed.duration = std::chrono::minutes{1};
  fixed.start = next_second(net::wall_clock()) + Seconds{5};
  const JobId id = before.ask<client::Accepted>(client::Submit{fixed, "fixed"}).job;
  const std::string leader = federation.await_leader();
  const Instant failed_at = *fixed.start - Millis{400};
  std::this_thread::sleep_until(failed_at);
  while (state.KeepRunning()) {
    if (fault == LeaderFault::killed) federation.kill(leader);
    if (fault == LeaderFault::frozen) federation.daemon(leader).signal(SIGSTOP);
    if (fault == LeaderFault::cut_off) site.set_cut_off(leader, StandbySite::From::all, true);
    if (fault == LeaderFault::cut_off_from_members)
      site.set_cut_off(leader, StandbySite::From::members, true);
    client::BrokerClient(settings).ask<client::Accepted>(last);
    state.counters["serving_s"] = seconds_of(net::wall_clock() - failed_at);
  }
  client::BrokerClient after(settings);
  const JobView ended = after.await_end(id);
  if (ended.state != JobState::completed) return state.SkipWithError(ended.reason.c_str());
  Instant began{};
  for (const PartView& part : ended.parts)
    began = std::max(
        began, Instant{Millis{std::stoll(after.ask<client::Log>(client::ReadLog{id, part.name}).bytes)}});
  state.counters["start_late_s"] = seconds_of(began - *fixed.start);
}

void with_and_without_bookings(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("all_booked")->Arg(0)->Arg(1)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}
BENCHMARK_CAPTURE(replace_leader, killed, LeaderFault::killed)->Apply(with_and_without_bookings);
BENCHMARK_CAPTURE(replace_leader, frozen, LeaderFault::frozen)->Apply(with_and_without_bookings);
BENCHMARK_CAPTURE(replace_leader, cut_off, LeaderFault::cut_off)->Apply(with_and_without_bookings);
BENCHMARK_CAPTURE(replace_leader, cut_off_from_members, LeaderFault::cut_off_from_members)
    ->Apply(with_and_without_bookings);

// The jobs are those of commit_jobs, each with a script of that many bytes. An empty URL stands for SQLite.
double jobs_booked_a_second(const std::string& store, std::size_t script_bytes) {
  constexpr std::int64_t clusters = 10;
  constexpr std::int64_t count = 4000;
  FederationOptions options = large_clusters(clusters);
  options.store = store;
  options.has_standby = !store.empty();
  const TestFederation federation(options);
  client::BrokerClient broker(federation.folder() / "users/alice.toml");
  auto jobs = random_jobs(count, clusters);
  for (auto& job : jobs)
    std::get<client::Submit>(job).job.parts[0].launch.command.emplace_back(script_bytes, 'x');
  const Instant began = net::wall_clock();
  submit_all(broker, std::move(jobs));
  await_bookings(federation, broker);
  return count / seconds_of(net::wall_clock() - began);
}

void postgres_against_sqlite(benchmark::State& state) {
  if (const auto reason = Postgres::skip_reason()) return state.SkipWithError(reason->c_str());
  const auto script_bytes = static_cast<std::size_t>(state.range(1));
  const Postgres primary;
  std::optional<Postgres> replica;
  if (state.range(0) != 0) replica.emplace(primary, true);
  while (state.KeepRunning()) {
    const double sqlite = state.counters["sqlite"] = jobs_booked_a_second("", script_bytes);
    const double postgres = state.counters["postgres"] = jobs_booked_a_second(primary.url(), script_bytes);
    state.counters["ratio"] = postgres / sqlite;
  }
}
BENCHMARK(postgres_against_sqlite)
    ->ArgNames({"replica", "script_bytes"})
    ->ArgsProduct({{0, 1}, {1, 8000}})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace tutti::test

// Benchmarks of the engine and the ledgers on a testbed. Its clock is simulated, so the measured time is all
// computing and no waiting. docs/performance.md has the results.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "client/replay/replay.hpp"
#include "tests/testbed/jobs.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {
namespace {

using namespace std::chrono_literals;

double heap_megabytes() { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd) / 1e6; }

std::vector<ClusterSetup> identical_clusters(std::int64_t clusters, std::int64_t nodes) {
  std::vector<ClusterSetup> setups;
  setups.reserve(clusters);
  for (std::int64_t number = 0; number < clusters; ++number)
    setups.push_back({fmt::format("c{}x", number), nodes, 32});
  return setups;
}

JobId submit(Testbed& testbed, JobSpec spec, const std::string& user = "alice") {
  return std::get<client::Accepted>(testbed.call(user, client::Submit{std::move(spec)})).job;
}

void submit_many(Testbed& testbed, std::int64_t count, const std::function<JobSpec()>& make) {
  for (std::int64_t number = 1; number <= count; ++number) {
    testbed.request("alice", client::Submit{make()});
    if (number % 256 == 0) testbed.run_for(0ms);
  }
  testbed.run_for(0ms);
}

void await(Testbed& testbed, JobId id, JobState state) {
  if (!testbed.run_until([&] { return testbed.engine->job(id)->state == state; }, 1h))
    throw Violation(testbed.engine->job(id)->reason);
}

// Leaves one of 256 nodes drained, one free and the rest in use, and submits jobs that must all stay pending.
// A tenth of those jobs need the drained node.
void fill_queue(Testbed& testbed, std::int64_t waiting) {
  testbed.call("admin", client::Drain{"c0x", "c0x0"});
  await(testbed, submit(testbed, job(1'000'000, {part("c0x", 254)})), JobState::running);
  submit_many(testbed, waiting / 10,
              [&] { return job(testbed.random.between(60, 9000), {on_hosts(part("c0x"), "c0x0")}); });
  submit_many(testbed, waiting - waiting / 10, [&] {
    return job(testbed.random.between(60, 9000), {part("c0x", testbed.random.between(2, 200))});
  });
}

// Times starting, showing and cancelling one small job while many others are pending.
void long_queue(benchmark::State& state) {
  const double heap_before = heap_megabytes();
  Testbed testbed(identical_clusters(1, 256), {});
  fill_queue(testbed, state.range(0));
  state.counters["heap_MB"] = heap_megabytes() - heap_before;
  const auto timed = [&](const char* name, const auto& action) {
    const auto began = std::chrono::steady_clock::now();
    action();
    state.counters[name].flags = benchmark::Counter::kAvgIterations;
    state.counters[name].value +=
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count();
  };
  for ([[maybe_unused]] auto round : state) {
    JobId id{};
    timed("start_ms",
          [&] { await(testbed, id = submit(testbed, job(60, {part("c0x")})), JobState::running); });
    timed("show_ms", [&] { testbed.call("alice", client::Show{JobId{state.range(0) / 2}}); });
    timed("cancel_ms", [&] {
      testbed.call("alice", client::Cancel{id});
      testbed.run_for(10ms);
    });
  }
}
BENCHMARK(long_queue)->Arg(10'000)->Arg(100'000)->Iterations(10)->Unit(benchmark::kMillisecond);

// Times a restart of the broker with every job reserved, from reading the store, through the agents' reports,
// until a new job is booked.
void restart(benchmark::State& state) {
  Testbed testbed(identical_clusters(10, 1024),
                  {.policy = {.queue_policy = broker::QueuePolicy::conservative}});
  const auto make = [&] {
    const auto first = testbed.random.between(0, 7);
    const auto on = [&](std::int64_t step) {
      return part(fmt::format("c{}x", first + step), 1 << testbed.random.between(0, 8));
    };
    return job(testbed.random.between(600, 36'000), {on(0), on(1), on(2)}, {.not_before = epoch + 24h});
  };
  submit_many(testbed, state.range(0), make);
  for ([[maybe_unused]] auto round : state) {
    state.PauseTiming();
    testbed.crash_broker();
    state.ResumeTiming();
    testbed.start_broker();
    testbed.run_until([&] { return std::ranges::all_of(testbed.engine->clusters(), &ClusterView::up); }, 5s);
    await(testbed, submit(testbed, make()), JobState::reserved);
  }
}
BENCHMARK(restart)->Arg(10'000)->Iterations(3)->Unit(benchmark::kMillisecond);

// Times a job for 64 nodes from its submission until the broker has chosen its victims.
void choose_victims(benchmark::State& state) {
  Testbed testbed(identical_clusters(1, state.range(0)),
                  {.policy = {.preemption = broker::PreemptionRules{0s}}});
  submit_many(testbed, state.range(0), [&] {
    return job(100'000, {part("c0x")},
               {.priority = static_cast<int>(testbed.random.between(1, 8)), .preemptible = true});
  });
  testbed.run_for(2s);
  for ([[maybe_unused]] auto round : state) {
    const JobId id = submit(testbed, job(1000, {part("c0x", 64)}), "bob");
    testbed.run_until([&] { return testbed.engine->job(id)->reason_code == ReasonCode::preempting; }, 1s);
    state.PauseTiming();
    await(testbed, id, JobState::running);
    state.ResumeTiming();
  }
}
BENCHMARK(choose_victims)->Arg(10'000)->Iterations(5)->Unit(benchmark::kMillisecond);

// Times placing eight parts, identical or all different, each of which may use any of 100 clusters. Every
// cluster has 200 bookings.
void place_free_parts(benchmark::State& state) {
  Testbed testbed(identical_clusters(100, 256),
                  {.policy = {.queue_policy = broker::QueuePolicy::conservative}});
  for (const auto& [name, agent] : testbed.agents) {
    submit_many(testbed, 200, [&, name = name] {
      return job(testbed.random.between(600, 36'000), {part(name, 1 << testbed.random.between(0, 7))},
                 {.not_before = epoch + 1h});
    });
  }
  for ([[maybe_unused]] auto round : state) {
    std::vector<PartSpec> parts(8);
    for (std::int64_t index = 0; index < 8; ++index) parts[index] = part("", 64 + 8 * index * state.range(0));
    await(testbed, submit(testbed, job(7200, std::move(parts), {.not_before = epoch + 1h})),
          JobState::reserved);
  }
}
BENCHMARK(place_free_parts)
    ->ArgName("different")
    ->Arg(0)
    ->Arg(1)
    ->Iterations(10)
    ->Unit(benchmark::kMillisecond);

// Measures the rate of booking with 100 ms round trips. Each job uses three random clusters, and 256
// submissions are outstanding at a time.
void wide_area(benchmark::State& state) {
  constexpr std::int64_t jobs = 3000;
  Testbed testbed(identical_clusters(state.range(0), 1024),
                  {.policy = {.queue_policy = broker::QueuePolicy::conservative}});
  for (auto& [name, agent] : testbed.agents) agent.to_broker.delay = agent.to_agent.delay = 50ms;
  std::int64_t submitted = 0;
  const std::function<void(client::ReplyBody)> submit_another = [&](const client::ReplyBody&) {
    if (++submitted > jobs) return;
    const auto anywhere = [&] {
      return part(fmt::format("c{}x", testbed.random.between(0, state.range(0) - 1)),
                  1 << testbed.random.between(0, 8));
    };
    testbed.request(
        "alice", client::Submit{job(3600, {anywhere(), anywhere(), anywhere()}, {.not_before = epoch + 24h})},
        submit_another);
  };
  for ([[maybe_unused]] auto round : state) {
    for (int open = 0; open < 256; ++open) submit_another({});
    while (testbed.engine->jobs_by_state()[JobState::reserved] < jobs) testbed.run_for(100ms);
  }
  state.counters["jobs_per_simulated_s"] =
      jobs / std::chrono::duration<double>(testbed.clock.now() - epoch).count();
}
BENCHMARK(wide_area)->Arg(10)->Arg(100)->Arg(1000)->Iterations(1)->Unit(benchmark::kMillisecond);

// Times the replay, under EASY backfill, of a made-up log that keeps 128 nodes about two thirds busy or, if
// `overloaded`, asks for twice what they can do.
void replay_a_log(benchmark::State& state) {
  SeededRandom random(1);
  std::vector<replay::LoggedCluster> clusters{{"made-up", {128}}};
  Seconds submitted{0};
  for (std::int64_t number = 0; number < state.range(0); ++number) {
    const Seconds run{random.between(1, 7200)};
    submitted += Seconds{random.between(0, state.range(1) == 0 ? 1500 : 500)};
    clusters[0].log.jobs.push_back({number, submitted, 1 << random.between(0, 6), 2 * run, run});
  }
  for ([[maybe_unused]] auto round : state) {
    state.counters["utilisation"] =
        replay::run_replay(clusters, {broker::QueuePolicy::easy}).total.utilisation;
  }
}
BENCHMARK(replay_a_log)
    ->ArgNames({"jobs", "overloaded"})
    ->ArgsProduct({{10'000, 100'000}, {0, 1}})
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

// Measures whether the heap keeps growing. The broker retains 10,000 jobs and 100,000 events, and agents
// remember 50,000 starts, so all of those are full after 60,000 jobs.
void steady_memory(benchmark::State& state) {
  Testbed testbed(identical_clusters(1, 256), {.bounds = {.finished_jobs = 10'000}});
  for ([[maybe_unused]] auto round : state) {
    for (int batch = 1; batch <= 400; ++batch) {
      submit_many(testbed, 250, [] { return job(10, {part("c0x", 1, runs_for(0))}); });
      testbed.run_for(12s);
      if (batch == 240 || batch == 400)
        state.counters[fmt::format("heap_MB_at_{}", batch * 250)] = heap_megabytes();
    }
  }
}
BENCHMARK(steady_memory)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tutti::testbed

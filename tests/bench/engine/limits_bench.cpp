// What jobs cost the engine and the ledgers at the limits of what a user may ask for. docs/performance.md has
// the results.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include "broker/placement/search_request.hpp"
#include "tests/testbed/extreme_jobs.hpp"
#include "tests/testbed/jobs.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {
namespace {

using namespace std::chrono_literals;

// Times the events of a testbed one by one. An event is one daemon's handling of a message, or one of its
// steps.
class EventTimer {
 public:
  explicit EventTimer(Testbed& testbed) : testbed_(testbed) {}

  // The action's time counts towards the first event after it.
  void run(const std::function<void()>& action, Seconds span) {
    last_ = std::chrono::steady_clock::now();
    action();
    testbed_.run_until([&] { return note_event(), false; }, span);
  }

  // Makes a request, and runs the testbed for a simulated second.
  client::ReplyBody call(client::RequestBody request) {
    client::ReplyBody answer;
    const auto keep = [&](client::ReplyBody reply) { answer = std::move(reply); };
    run([&] { testbed_.request("alice", std::move(request), keep); }, 1s);
    return answer;
  }

  double total_ms = 0;
  double longest_ms = 0;

 private:
  void note_event() {
    const auto now = std::chrono::steady_clock::now();
    const double taken = std::chrono::duration<double, std::milli>(now - std::exchange(last_, now)).count();
    total_ms += taken;
    longest_ms = std::max(longest_ms, taken);
  }

  Testbed& testbed_;
  std::chrono::steady_clock::time_point last_;
};

JobSpec held_job(JobSpec spec = job(60, {part("alpha")})) {
  spec.priority = held_priority;
  return spec;
}

void submit_held_jobs(Testbed& testbed, int count) {
  for (int number = 0; number < count; ++number) testbed.call("alice", client::Submit{held_job()});
}

struct JobCost {
  double total_ms = 0;
  double longest_ms = 0;
  bool accepted = false;
};

// Asks for the job's windows, and then books and cancels it, on three busy clusters of 256 nodes.
JobCost cost_of(JobDimension dimension, double fraction) {
  const TargetClusters targets{{"alpha", "beta", "gamma"}};
  Testbed testbed(
      {{"alpha", 256, 8}, {"beta", 256, 8}, {"gamma", 256, 8}},
      {.policy = {.queue_policy = broker::QueuePolicy::conservative,
                  .links = {{"alpha", "beta", 1'000'000'000'000}, {"beta", "gamma", 1'000'000'000'000}}}});
  submit_held_jobs(testbed, 256);
  for (int number = 0; number < 150; ++number) {
    const JobSpec when{.not_before = epoch + Seconds{testbed.random.between(3600, 60'000)}};
    const PartSpec nodes = part(testbed.random.pick(targets.names), testbed.random.between(1, 64));
    testbed.call("bob", client::Submit{job(testbed.random.between(600, 20'000), {nodes}, when)});
  }
  testbed.run_for(10s);

  JobSpec spec = extreme_job(dimension, fraction, targets);
  spec.not_before = epoch + 1h;
  EventTimer timer(testbed);
  timer.call(client::FindWindows{spec});
  const client::ReplyBody reply = timer.call(client::Submit{spec});
  const auto* accepted = std::get_if<client::Accepted>(&reply);
  if (accepted != nullptr) timer.call(client::Cancel{accepted->job});
  return {timer.total_ms, timer.longest_ms, accepted != nullptr};
}

// The broker limits the size of a job's resources and constraints, which some dimensions reach first.
double fraction_at_limit(JobDimension dimension) {
  const auto request_bytes = [&](double fraction) {
    std::size_t bytes = 0;
    for (const PartSpec& each : extreme_job(dimension, fraction).parts)
      bytes += broker::estimated_bytes(each.request);
    return bytes;
  };
  double fraction = 1;
  while (request_bytes(fraction) > broker::most_job_request_bytes) fraction *= 0.95;
  return fraction;
}

// Takes one dimension of a job to a tenth of its limit, and to its limit.
void job_at_its_limit(benchmark::State& state) {
  const auto dimension = static_cast<JobDimension>(state.range(0));
  for ([[maybe_unused]] auto round : state) {
    const double limit = fraction_at_limit(dimension);
    const JobCost tenth = cost_of(dimension, limit / 10);
    const JobCost whole = cost_of(dimension, limit);
    state.counters = {{"tenth_ms", tenth.total_ms},
                      {"limit_ms", whole.total_ms},
                      {"ratio", whole.total_ms / tenth.total_ms},
                      {"longest_ms", std::max(tenth.longest_ms, whole.longest_ms)}};
    state.SetLabel(std::string(to_word(dimension)) + (whole.accepted ? "" : ", refused at the limit"));
  }
}
BENCHMARK(job_at_its_limit)
    ->DenseRange(0, static_cast<int>(words(JobDimension{}).size()) - 1)
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

// Each of many jobs depends on the same 256. Times the end of one of those, and then of one that fails them
// all.
void many_dependents(benchmark::State& state) {
  Testbed testbed({{"alpha"}}, {});
  submit_held_jobs(testbed, 256);
  JobSpec dependent = job(60, {part("alpha")});
  for (std::int64_t id = 1; id < 256; ++id)
    dependent.dependencies.push_back({Dependency::Kind::afterany, JobId{id}});
  dependent.dependencies.push_back({Dependency::Kind::afterok, JobId{256}});
  for (std::int64_t number = 0; number < state.range(0); ++number)
    testbed.call("alice", client::Submit{dependent});

  for ([[maybe_unused]] auto round : state) {
    EventTimer one(testbed);
    one.call(client::Cancel{JobId{1}});
    EventTimer all(testbed);
    all.call(client::Cancel{JobId{256}});
    state.counters = {{"one_ends_ms", one.total_ms},
                      {"all_fail_ms", all.total_ms},
                      {"longest_ms", std::max(one.longest_ms, all.longest_ms)}};
  }
}
BENCHMARK(many_dependents)->Arg(1000)->Arg(10'000)->Iterations(1)->Unit(benchmark::kMillisecond);

// Times the work that looks at every job in one stretch, with two banks' jobs waiting for a full cluster.
void work_on_every_job(benchmark::State& state) {
  const broker::Policy policy{.banks = {{.name = "a", .users = {"alice"}}, {.name = "b", .users = {"bob"}}}};
  Testbed testbed({{"alpha"}}, {.policy = policy});
  for (std::int64_t number = 0; number < state.range(0); ++number)
    testbed.call(number % 2 == 0 ? "alice" : "bob", client::Submit{job(600, {part("alpha", 4)})});

  for ([[maybe_unused]] auto round : state) {
    const auto longest_ms = [&](const std::function<void()>& action, Seconds span) {
      EventTimer timer(testbed);
      timer.run(action, span);
      return timer.longest_ms;
    };
    AgentHost& alpha = testbed.agents.at("alpha");
    const auto list_none = [&](bool may_stop_early) {
      testbed.request("alice", client::ListJobs{.user = "admin", .may_stop_early = may_stop_early});
    };
    state.counters = {
        // The banks take turns to run, so their order changes within this time.
        {"fair_share_ms", longest_ms([] {}, 1500s)},
        {"filter_ms", longest_ms([&] { list_none(true); }, 1s)},
        {"unpaged_filter_ms", longest_ms([&] { list_none(false); }, 1s)},
        {"rejoin_ms", longest_ms([&] { testbed.crash_agent(alpha), testbed.start_agent(alpha); }, 1s)},
        {"reload_ms", longest_ms([&] { testbed.reload(policy); }, 1s)}};
  }
}
BENCHMARK(work_on_every_job)->Arg(10'000)->Arg(100'000)->Iterations(1)->Unit(benchmark::kMillisecond);

// Measures the broker's memory for 100 waiting jobs of 4 MB each. The simulated disk is on the heap too.
void large_waiting_jobs(benchmark::State& state) {
  const auto heap_bytes = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  Testbed testbed({{"alpha"}}, {});
  JobSpec large = held_job();
  large.parts.front().launch.script = std::string(4'000'000, '#');
  for ([[maybe_unused]] auto round : state) {
    const double before = heap_bytes();
    for (int number = 0; number < 100; ++number) testbed.call("alice", client::Submit{large});
    double disk = 0;
    for (const auto& [key, body] : testbed.broker.disk) disk += static_cast<double>(body.capacity());
    state.counters = {{"disk_MB", disk / 1e6}, {"memory_MB", (heap_bytes() - before - disk) / 1e6}};
  }
}
BENCHMARK(large_waiting_jobs)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tutti::testbed

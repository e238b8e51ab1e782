// Takes each dimension of a job to a tenth of its limit and to its limit. For reading the job, matching it
// and booking it through a ledger, it gives the milliseconds at the limit, and their ratio to those at a
// tenth. The argument is the number of nodes.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <optional>
#include <utility>

#include "agent/ledger/ledger.hpp"
#include "core/formats/job_file.hpp"
#include "tests/bench/extreme/job_file_writer.hpp"
#include "tests/testbed/extreme_jobs.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;
using testbed::JobDimension;

constexpr Time now{1'800'000'000s};

template <class Work>
double cpu_milliseconds(Work work) {
  const std::clock_t before = std::clock();
  work();
  return 1000.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

template <class Measure>
double least_of_three(Measure measure) {
  return std::min({measure(), measure(), measure()});
}

std::shared_ptr<const ResourceGraph> graph_of(const testbed::TargetClusters& clusters) {
  return std::make_shared<const ResourceGraph>(
      uniform_cluster(clusters.names.front(), clusters.nodes, clusters.cores));
}

// A ledger with 200 bookings of up to a sixteenth of its nodes over the next day, driven as a broker would.
class BusyLedger {
 public:
  explicit BusyLedger(const std::shared_ptr<const ResourceGraph>& graph) {
    ledger_.on_site_view({graph}, now);
    const auto hello = std::get<peer::Hello>(ledger_.step(now).frames.at(0).messages.at(0));
    ledger_.receive({.session = 1, .messages = {peer::Welcome{hello.nonce}}}, now);
    testbed::SeededRandom random(1);
    for (int count = 0; count < 200; ++count) {
      const Demand demand{whole_nodes(random.between(1, graph->size().nodes / 16)), 0s,
                          Seconds{random.between(600, 20'000)}};
      commit(request_for({demand}, now + Seconds{random.between(0, 60'000)}));
    }
    total_ms = longest_ms = 0;
  }

  // Lists a page of the job's windows, holds and commits the first, and releases it.
  void book(const JobSpec& job) {
    const auto demands = testbed::demands_of(job);
    const auto offer =
        deliver<peer::Offer>(peer::Probe{.user = "alice",
                                         .duration = *job.duration,
                                         .explain = true,
                                         .questions = {{.demands = demands, .from = now, .limit = 16}}});
    const peer::Answer& answer = offer.value().answers.at(0);
    exhausted += answer.exhausted ? 1 : 0;
    const auto request =
        request_for(demands, answer.page.windows.empty() ? now : answer.page.windows.front().start);
    if (deliver<peer::Held>(peer::Hold{{}, request, {}, 10s}).value().refusal) return;
    ++booked;
    commit(request);
    deliver<peer::BookingStatus>(peer::Release{request.key});
  }

  double total_ms = 0;
  double longest_ms = 0;  // for one message
  double exhausted = 0;   // probes that ran out of their budget
  double booked = 0;

 private:
  peer::BookingRequest request_for(std::vector<Demand> demands, Time start) {
    return testbed::request_for({JobId{++jobs_}, Attempt{1}}, std::move(demands), start);
  }

  void commit(const peer::BookingRequest& request) {
    deliver<peer::BookingStatus>(testbed::commit_of(request));
  }

  template <class Reply>
  std::optional<Reply> deliver(peer::ToAgent message) {
    peer::BrokerFrame frame{.session = 1, .number = ++frames_, .messages = {std::move(message)}};
    agent::LedgerEffects effects;
    const double taken = cpu_milliseconds([&] {
      ledger_.receive(std::move(frame), now);
      effects = ledger_.step(now);
    });
    total_ms += taken;
    longest_ms = std::max(longest_ms, taken);
    for (const peer::AgentFrame& sent : effects.frames) {
      for (const peer::ToBroker& each : sent.messages) {
        if (const auto* reply = std::get_if<Reply>(&each)) return *reply;
      }
    }
    return std::nullopt;
  }

  agent::Ledger ledger_{{.cluster = "alpha", .accounts = {{"alice", "alice"}}, .heartbeat = 0ms}, {}, 1};
  std::uint64_t frames_ = 0;
  std::int64_t jobs_ = 0;
};

double reading_ms(const JobSpec& job) {
  const std::string file = as_job_file(job);
  return least_of_three(
      [&] { return cpu_milliseconds([&] { benchmark::DoNotOptimize(read_job(file, "job.json", {})); }); });
}

// On the empty cluster, and with no budget.
double matching_ms(const JobSpec& job, const std::shared_ptr<const ResourceGraph>& graph) {
  const auto demands = testbed::demands_of(job);
  return least_of_three([&] {
    const Matcher matcher(graph);
    return cpu_milliseconds([&] { benchmark::DoNotOptimize(matcher.match_earliest(demands, now)); });
  });
}

double booking_ms(const JobSpec& job, const std::shared_ptr<const ResourceGraph>& graph,
                  benchmark::State& state) {
  return least_of_three([&] {
    BusyLedger ledger(graph);
    ledger.book(job);
    state.counters["exhausted"] = ledger.exhausted;
    state.counters["booked"] = ledger.booked;
    return ledger.total_ms;
  });
}

void one_dimension(benchmark::State& state, JobDimension dimension) {
  const testbed::TargetClusters clusters{.nodes = state.range(0)};
  const auto graph = graph_of(clusters);
  const auto compare = [&](const std::string& name, auto milliseconds_for) {
    const double at_a_tenth = milliseconds_for(testbed::extreme_job(dimension, 0.1, clusters));
    const double at_the_limit = milliseconds_for(testbed::extreme_job(dimension, 1, clusters));
    state.counters[name + "_ms"] = at_the_limit;
    state.counters[name + "_ratio"] = at_the_limit / at_a_tenth;
  };
  while (state.KeepRunning()) {
    compare("read", reading_ms);
    compare("match", [&](const JobSpec& job) { return matching_ms(job, graph); });
    compare("ledger", [&](const JobSpec& job) { return booking_ms(job, graph, state); });
  }
}

// The longest that any message about 200 jobs, each extreme in several dimensions, keeps the ledger busy.
void random_extreme_jobs(benchmark::State& state) {
  const testbed::TargetClusters clusters{.nodes = state.range(0)};
  BusyLedger ledger(graph_of(clusters));
  testbed::SeededRandom random(1);
  while (state.KeepRunning()) ledger.book(testbed::random_extreme_job(random, clusters));
  state.counters["longest_ms"] = ledger.longest_ms;
  state.counters["exhausted"] = ledger.exhausted;
  state.counters["booked"] = ledger.booked;
}
BENCHMARK(random_extreme_jobs)
    ->Arg(256)
    ->Arg(10'000)
    ->Arg(100'000)
    ->Iterations(200)
    ->Unit(benchmark::kMillisecond);

[[maybe_unused]] const bool registered = [] {
  for (const std::int64_t nodes : {256, 10'000}) {
    for (const JobDimension dimension : testbed::all_job_dimensions()) {
      const std::string name = fmt::format("one_dimension/{}", to_word(dimension));
      benchmark::RegisterBenchmark(name.c_str(), one_dimension, dimension)
          ->Arg(nodes)
          ->Iterations(1)
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tutti

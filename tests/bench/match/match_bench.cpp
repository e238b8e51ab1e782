// Times the matcher on calendars that it filled itself. The arguments are the number of nodes, the number of
// bookings, and the percentage of jobs that ask for cores on shared nodes.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <tuple>
#include <vector>

#include "core/match/matcher.hpp"

namespace tutti {
namespace {

struct BookedJob {
  Allocation allocation;
  Interval interval;
  Occupancy occupancy{};
};

// A cluster that is booked with random jobs. Their sizes go up to a quarter of the cluster and their
// durations from 8 minutes to a day, both log-uniform.
class BusyCluster {
 public:
  explicit BusyCluster(const benchmark::State& state)
      : matcher(std::make_shared<const ResourceGraph>(uniform_cluster("n", state.range(0), 32))),
        arguments_{state.range(0), state.range(1), state.range(2)} {
    while (std::ssize(bookings) < state.range(1)) {
      const Demand demand = any_demand();
      auto found = matcher.match_earliest({&demand, 1}, {}).value();
      auto& booking = bookings.emplace_back(
          BookedJob{std::move(found.allocations.front()), demand.interval_at(found.start)});
      booking.occupancy = matcher.occupy(booking.allocation, booking.interval);
    }
    while (probes_.size() < 200) probes_.push_back(any_demand());
  }

  // Filling a calendar takes longer than measuring it, so the last one is kept.
  static BusyCluster& for_run(const benchmark::State& state) {
    static std::unique_ptr<BusyCluster> last;
    if (!last || last->arguments_ != std::vector{state.range(0), state.range(1), state.range(2)}) {
      last = std::make_unique<BusyCluster>(state);
    }
    return *last;
  }

  std::span<const Demand> next_probe() { return {&probes_[probed_++ % probes_.size()], 1}; }

  Matcher matcher;
  std::vector<BookedJob> bookings;

 private:
  std::int64_t log_uniform(double low, double high) {
    return static_cast<std::int64_t>(
        std::exp(std::uniform_real_distribution(std::log(low), std::log(high))(random_)));
  }

  Demand any_demand() {
    const auto count = log_uniform(1, static_cast<double>(arguments_[0]) / 4);
    const bool shared = std::cmp_less(random_() % 100, arguments_[2]);
    const Resource cores{.type = "core", .count = {std::int64_t{1} << random_() % 5}};
    const ResourceRequest slots{{{.type = "slot", .count = {count}, .with = {cores}}}};
    return {.request = shared ? slots : whole_nodes(count), .length = Seconds{log_uniform(480, 86'400)}};
  }

  std::vector<std::int64_t> arguments_;
  std::mt19937 random_{1};
  std::vector<Demand> probes_;
  std::size_t probed_ = 0;
};

void earliest_match(benchmark::State& state) {
  auto& cluster = BusyCluster::for_run(state);
  while (state.KeepRunning())
    benchmark::DoNotOptimize(cluster.matcher.match_earliest(cluster.next_probe(), {}));
}

void find_some_windows(benchmark::State& state, std::size_t limit) {
  auto& cluster = BusyCluster::for_run(state);
  double found = 0;
  while (state.KeepRunning()) {
    const auto probe = cluster.next_probe();
    found +=
        static_cast<double>(cluster.matcher.windows(probe, probe.front().length, {}, limit).windows.size());
  }
  state.counters["windows"] = {found, benchmark::Counter::kAvgIterations};
}
void first_window(benchmark::State& state) { find_some_windows(state, 1); }
void all_windows(benchmark::State& state) { find_some_windows(state, SIZE_MAX); }

// The steps that the first window costs, at most, for jobs of that many parts. An agent's budget for a search
// must leave room for these.
void steps_for_first_window(benchmark::State& state, std::int64_t parts, bool fewest_nodes) {
  auto& cluster = BusyCluster::for_run(state);
  const SearchBudget& budget = cluster.matcher.budget();
  const Steps at_first = budget.spent();
  Steps most = 0;
  while (state.KeepRunning()) {
    std::vector<Demand> demands;
    while (std::ssize(demands) < parts) {
      demands.push_back(cluster.next_probe().front());
      demands.back().length = demands.front().length;
      demands.back().fewest_nodes = fewest_nodes;
    }
    const Steps before = budget.spent();
    benchmark::DoNotOptimize(cluster.matcher.windows(demands, demands.front().length, {}, 1));
    most = std::max(most, budget.spent() - before);
  }
  state.counters["most_steps"] = static_cast<double>(most);
  state.counters["mean_steps"] = {static_cast<double>(budget.spent() - at_first),
                                  benchmark::Counter::kAvgIterations};
}

void cancel_and_book(benchmark::State& state) {
  auto& cluster = BusyCluster::for_run(state);
  for (std::size_t turn = 0; state.KeepRunning(); ++turn) {
    auto& booking = cluster.bookings[turn % cluster.bookings.size()];
    cluster.matcher.vacate(booking.occupancy);
    booking.occupancy = cluster.matcher.occupy(booking.allocation, booking.interval);
  }
}

// Takes 10,000 running jobs of one node each out of the calendar and puts them back, as the search for
// preemption victims does.
void lift_all_running(benchmark::State& state) {
  constexpr int count = 10'000;
  Matcher matcher(std::make_shared<const ResourceGraph>(uniform_cluster("n", count, 32)));
  std::vector<BookedJob> running;
  std::mt19937 random(1);
  for (int rank = 0; rank < count; ++rank) {
    const Interval interval{{}, Time{Seconds{1 + random() % 86'400}}};
    auto& job = running.emplace_back(BookedJob{matcher.ranks(std::to_string(rank)), interval});
    job.occupancy = matcher.occupy(job.allocation, interval);
  }
  while (state.KeepRunning()) {
    for (const auto& job : running) matcher.vacate(job.occupancy);
    for (auto& job : running) job.occupancy = matcher.occupy(job.allocation, job.interval);
  }
}
BENCHMARK(lift_all_running)->Unit(benchmark::kMillisecond);

// Registered size by size, so that each calendar is filled once.
[[maybe_unused]] const bool registered = [] {
  const std::vector<std::vector<std::int64_t>> sizes{
      {1'000, 100, 0},     {1'000, 1'000, 0},    {1'000, 10'000, 0}, {10'000, 1'000, 0},
      {100'000, 1'000, 0}, {100'000, 10'000, 0}, {1'000, 1'000, 50}, {10'000, 3'000, 50}};
  for (const auto& size : sizes) {
    for (const auto& [name, run] :
         {std::pair("earliest_match", &earliest_match), std::pair("first_window", &first_window),
          std::pair("all_windows", &all_windows), std::pair("cancel_and_book", &cancel_and_book)}) {
      benchmark::RegisterBenchmark(name, run)
          ->Args(size)
          ->Iterations(run == &cancel_and_book ? 10'000 : 200)
          ->Unit(benchmark::kMicrosecond);
    }
    for (const auto& [name, parts, fewest_nodes] :
         {std::tuple("steps_for_one_part", 1, false), std::tuple("steps_for_four_parts", 4, false),
          std::tuple("steps_on_fewest_nodes", 1, true)}) {
      benchmark::RegisterBenchmark(name, steps_for_first_window, parts, fewest_nodes)
          ->Args(size)
          ->Iterations(200)
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tutti

// A script gets from Tutti what sbatch would give it, or `tutti submit` says what differs.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "core/model/text.hpp"
#include "tests/differential/comparison.hpp"
#include "tests/differential/under_sbatch.hpp"
#include "tests/differential/under_tutti.hpp"

namespace tutti::test {
namespace {

using Trials = std::vector<Trial>;

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return {};
  const auto number = parse_digits(text);
  if (!number || !std::in_range<int>(*number))
    throw std::runtime_error(fmt::format("{} must be a whole number, not {}", variable, excerpt(text)));
  return static_cast<int>(*number);
}

Trials draw_trials(int seed) {
  if (const auto only = number_in("TUTTI_SET")) return {{.set = draw_set(seed, *only)}};
  Trials trials(number_in("TUTTI_SETS").value_or(500));
  for (int number = 0; Trial & trial : trials) trial.set = draw_set(seed, number++);
  return trials;
}

// Whatever goes wrong with one set is its outcome, and does not stop the rest.
Outcome once_idle(const TestSlurmCluster& slurm, const Lane& lane, const std::function<Outcome()>& run) {
  try {
    await_idle(slurm, lane);
    return run();
  } catch (const std::exception& error) {
    return {Outcome::Kind::broke, error.what()};
  }
}

// The lanes go side by side, and each takes its own trials in turn.
void in_lanes(Trials& trials, const std::function<void(Trial&)>& step) {
  std::vector<std::jthread> threads;
  for (const Lane& lane : all_lanes()) {
    threads.emplace_back([&] {
      for (Trial& trial : trials) {
        if (&trial.set.lane() == &lane) step(trial);
      }
    });
  }
}

void judge(const Trial& trial, bool in_full) {
  static std::mutex printing;
  const std::scoped_lock lock(printing);
  const Verdict verdict = verdict_on(trial);
  const std::string name = std::string(name_of(verdict)) + (misstates_size(trial) ? ", wrong size" : "");
  if (is_failure(verdict) || misstates_size(trial)) {
    ADD_FAILURE() << '[' << name << "] " << account_of(trial);
  } else if (in_full || verdict == Verdict::differed_with_note) {
    fmt::print("[{}] {}", name, account_of(trial));
  } else {
    fmt::print("[{}] {}\n", name, heading_of(trial.set));
  }
  std::fflush(stdout);
}

bool ran_under_sbatch(const Trial& trial) { return trial.sbatch.kind == Outcome::Kind::ran; }
bool shows_binding(const Trial& trial) { return trial.sbatch.text.ends_with("srun=0\n"); }

void print_totals(const Trials& trials, int seed) {
  fmt::print("Of {} sets from seed {}, sbatch ran {}, and srun worked in {} of those.\n", trials.size(), seed,
             std::ranges::count_if(trials, ran_under_sbatch), std::ranges::count_if(trials, shows_binding));
  for (int index = 0; index <= static_cast<int>(Verdict::broke); ++index) {
    const auto verdict = static_cast<Verdict>(index);
    fmt::print("{:5} {}{}\n", std::ranges::count(trials, verdict, verdict_on),
               is_failure(verdict) ? "failed: " : "", name_of(verdict));
  }
  fmt::print("{:5} failed: wrong size, whatever the verdict above\n",
             std::ranges::count_if(trials, misstates_size));
}

TEST(Scripts, GetWhatSbatchWouldGiveThemOrANote) {
  if (::geteuid() != 0) GTEST_SKIP() << "running jobs as another account needs root";
  if (const auto skip_reason = TestSlurmCluster::skip_reason()) GTEST_SKIP() << *skip_reason;
  const int seed = number_in("TUTTI_SEED").value_or(1);
  Trials trials = draw_trials(seed);

  // sbatch has all its turns before the agent starts, so that neither side sees the other's jobs.
  const TestSlurmCluster slurm(cluster_of_lanes());
  fmt::print("Giving {} sets to sbatch, of {}, and then to Tutti.\n", trials.size(),
             slurm.run({"sbatch", "--version"}));
  std::fflush(stdout);
  in_lanes(trials, [&](Trial& trial) {
    trial.sbatch = once_idle(slurm, trial.set.lane(), [&] { return run_under_sbatch(slurm, trial.set); });
  });

  TestFederation federation(hasty_federation(slurm));
  in_lanes(trials, [&](Trial& trial) {
    trial.tutti = once_idle(slurm, trial.set.lane(), [&] { return run_under_tutti(federation, trial.set); });
    judge(trial, trials.size() == 1);
  });
  print_totals(trials, seed);

  // On a Slurm that cannot run jobs or steps, both sides would fail alike, and agree.
  if (trials.size() >= 20) {
    EXPECT_GT(std::ranges::count_if(trials, shows_binding), std::ssize(trials) * 2 / 3)
        << "too few sets ran their tasks under sbatch";
  }
}

}  // namespace
}  // namespace tutti::test

// simulate SEED          prints that run as a transcript
// simulate FIRST LAST    runs those seeds, and names any that fails
// simulate --sabotage    breaks the protocol in several ways, and expects each to be caught
#include <fmt/format.h>

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace {

using namespace tutti::testbed;

std::optional<std::string> failure_of(std::uint64_t seed, Sabotage sabotage, Tally& tally,
                                      std::ostream* transcript = nullptr) {
  try {
    simulate(seed, sabotage, tally, transcript);
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation.what();
  }
}

bool run_seeds(std::uint64_t first, std::uint64_t last, std::ostream* transcript) {
  Tally tally;
  int failures = 0;
  for (auto seed = first; seed <= last; ++seed) {
    if (const auto failure = failure_of(seed, Sabotage::none, tally, transcript)) {
      std::cout << fmt::format("seed {}: {}\n", seed, *failure) << std::flush;
      ++failures;
    }
  }
  for (const auto& [what, count] : tally) std::cout << fmt::format("{:>10} {}\n", count, what);
  std::cout << fmt::format("{} seeds, {} failed\n", last - first + 1, failures);
  return failures == 0;
}

bool catch_sabotage() {
  constexpr std::uint64_t most_seeds = 500;
  bool all_caught = true;
  for (std::size_t kind = 1; kind < words(Sabotage{}).size(); ++kind) {
    Tally tally;
    std::optional<std::string> failure;
    std::uint64_t seed = 0;
    while (!failure && seed < most_seeds) failure = failure_of(++seed, static_cast<Sabotage>(kind), tally);
    std::cout << fmt::format("{}: {}\n", words(Sabotage{})[kind],
                             failure ? fmt::format("caught by seed {}: {}", seed, *failure) : "NOT CAUGHT");
    all_caught &= failure.has_value();
  }
  return all_caught;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "--sabotage") return catch_sabotage() ? 0 : 1;
  return run_seeds(std::stoull(arguments.front()), std::stoull(arguments.back()),
                   arguments.size() == 1 ? &std::cout : nullptr)
             ? 0
             : 1;
} catch (const std::exception& error) {
  std::cerr << "simulate: " << error.what() << "\nusage: simulate SEED | FIRST LAST | --sabotage\n";
  return 2;
}

// The command line of the fault simulation.
//
// simulate SEED          prints that run as a transcript
// simulate FIRST LAST    runs those seeds, and names any that fails
// simulate --sabotage    breaks the protocol in several ways, and expects the auditor to catch each
#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "core/model/invariant.hpp"
#include "tests/simulation/simulation.hpp"

namespace {

using namespace tutti::testbed;

// Why the seed fails, if it does: a check of the simulation's, or an assertion of the product's own.
std::optional<std::string> failure_of(std::uint64_t seed, CoverageCounts& coverage,
                                      std::ostream* transcript) {
  try {
    simulate(seed, Sabotage::none, coverage, transcript);
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation.what();
  } catch (const tutti::BrokenInvariant& broken) {
    return broken.what();
  }
}

// The violation by which the auditor catches the sabotage under this seed, if it does. A run that the product
// stops first, with an assertion of its own, proves nothing about the auditor and so does not count.
std::optional<std::string> violation_of(std::uint64_t seed, Sabotage sabotage) {
  try {
    CoverageCounts unused;
    simulate(seed, sabotage, unused);
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation.what();
  } catch (const tutti::BrokenInvariant&) {
    return std::nullopt;
  }
}

bool run_seeds(std::uint64_t first, std::uint64_t last, std::ostream* transcript) {
  CoverageCounts coverage;
  int failures = 0;
  for (auto seed = first; seed <= last; ++seed) {
    if (const auto failure = failure_of(seed, coverage, transcript)) {
      std::cout << fmt::format("seed {}: {}\n", seed, *failure) << std::flush;
      ++failures;
    }
  }
  for (const auto& [what, count] : coverage) std::cout << fmt::format("{:>10} {}\n", count, what);
  std::cout << fmt::format("{} seeds, {} failed\n", last - first + 1, failures);
  return failures == 0;
}

bool auditor_catches_every_sabotage() {
  constexpr std::uint64_t most_seeds = 500;
  bool all_caught = true;
  for (std::size_t kind = 1; kind < words(Sabotage{}).size(); ++kind) {
    std::optional<std::string> failure;
    std::uint64_t seed = 0;
    while (!failure && seed < most_seeds) failure = violation_of(++seed, static_cast<Sabotage>(kind));
    std::cout << fmt::format("{}: {}\n", words(Sabotage{})[kind],
                             failure ? fmt::format("caught by seed {}: {}", seed, *failure) : "NOT CAUGHT");
    all_caught &= failure.has_value();
  }
  return all_caught;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "--sabotage") return auditor_catches_every_sabotage() ? 0 : 1;
  return run_seeds(std::stoull(arguments.front()), std::stoull(arguments.back()),
                   arguments.size() == 1 ? &std::cout : nullptr)
             ? 0
             : 1;
} catch (const std::exception& error) {
  std::cerr << "simulate: " << error.what() << "\nusage: simulate SEED | FIRST LAST | --sabotage\n";
  return 2;
}

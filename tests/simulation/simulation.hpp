// One run of the fault simulation, which follows entirely from its seed. Random jobs, changes by an
// administrator and faults arrive for a while. Then every fault is repaired, and every job must finish.
#pragma once

#include <cstdint>
#include <map>
#include <ostream>
#include <string>

#include "tests/simulation/faults.hpp"

namespace tutti::testbed {

// How often each outcome and event occurred, which shows what the runs exercise.
using CoverageCounts = std::map<std::string, std::int64_t>;

// Adds the run's counts to `coverage`. Throws Violation if a check fails, and lets a BrokenInvariant from the
// product through.
void simulate(std::uint64_t seed, Sabotage sabotage, CoverageCounts& coverage,
              std::ostream* transcript = nullptr);

}  // namespace tutti::testbed

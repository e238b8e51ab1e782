// One seeded run: random users and faults for a while; then everything heals, and every job must finish.
#pragma once

#include <cstdint>
#include <map>
#include <ostream>
#include <string>

#include "tests/simulation/faults.hpp"

namespace tutti::testbed {

// How often each thing happened, to show what the runs reach.
using Tally = std::map<std::string, std::int64_t>;

// Throws Violation.
void simulate(std::uint64_t seed, Sabotage sabotage, Tally& tally, std::ostream* transcript = nullptr);

}  // namespace tutti::testbed

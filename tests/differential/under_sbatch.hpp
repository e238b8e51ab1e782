// Gives a script to Slurm itself, as the account that Tutti's jobs run as.
#pragma once

#include "tests/differential/option_set.hpp"
#include "tests/differential/outcome.hpp"

namespace tutti::test {

// The set's lane must be idle. A job that would pend for ever counts as refused.
Outcome run_under_sbatch(const TestSlurmCluster& slurm, const OptionSet& set);

}  // namespace tutti::test

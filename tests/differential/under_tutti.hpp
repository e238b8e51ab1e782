// Gives a script to Tutti, through the `tutti` command.
#pragma once

#include "tests/differential/option_set.hpp"
#include "tests/differential/outcome.hpp"

namespace tutti::test {

// A federation of that one cluster, which starts jobs and gives up on them without delay.
FederationOptions hasty_federation(const TestSlurmCluster& slurm);

// The set's lane must be idle. A job that is stuck is cancelled.
Outcome run_under_tutti(TestFederation& federation, const OptionSet& set);

}  // namespace tutti::test

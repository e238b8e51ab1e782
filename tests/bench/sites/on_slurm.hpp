// Wraps a benchmark that starts real Slurm clusters.
#pragma once

#include <benchmark/benchmark.h>

#include "tests/sites/slurm_cluster.hpp"

namespace tutti::test {

// Skips where Slurm cannot run. An exception that nothing caught would leave the clusters' daemons behind.
inline void on_slurm(benchmark::State& state, void (*measure)(benchmark::State&)) try {
  if (const auto skip_reason = TestSlurmCluster::skip_reason())
    return state.SkipWithError(skip_reason->c_str());
  measure(state);
} catch (const std::exception& error) {
  state.SkipWithError(error.what());
}

}  // namespace tutti::test

// The second half of the demo, in which an urgent job preempts an MPI program.
#pragma once

#include "tests/federation/federation.hpp"

namespace tutti::test {

// Runs config/examples/primes.yaml on the idle clusters east and west, and preempts it. Throws unless each
// part goes on from where it had stopped, and ends with the right answer.
void preempt_an_mpi_program(TestFederation& federation);

}  // namespace tutti::test

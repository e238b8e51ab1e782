# The real engine and ledgers on a simulated clock, network and disk, for the simulation, tests and benchmarks.
tutti_library(tutti_testbed PUBLIC tutti_engine tutti_ledger)

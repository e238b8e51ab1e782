// An MPI program that can be preempted. `primes FIRST LAST` counts the primes in that range, a block at a
// time. On SIGTERM it saves how far it has come, and its next run goes on from there.
//
// Build it on each cluster with `mpicxx -std=c++20 -o primes primes.cpp`, and submit primes.yaml.
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <string>

namespace {

constexpr long block = 10'000;

volatile std::sig_atomic_t told_to_stop = 0;

struct Progress {
  long next = 0;
  long primes = 0;
};

bool is_prime(long number) {
  for (long divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

// The ranks get the signal at different moments, so they agree after each block on whether to stop.
Progress count(Progress progress, long last, int rank, int ranks) {
  for (int stop = 0; stop == 0 && progress.next < last;) {
    const long end = std::min(progress.next + block, last);
    long found = 0;
    for (long number = progress.next + rank; number < end; number += ranks) found += is_prime(number) ? 1 : 0;
    usleep(100'000);  // real work would take longer
    stop = told_to_stop;
    MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    progress = {end, progress.primes + found};
  }
  return progress;
}

// A kill halfway through must not spoil the state that was there.
bool save(const Progress& progress, const std::string& file) {
  const std::string draft = file + ".new";
  return std::ofstream(draft) << progress.next << ' ' << progress.primes << '\n'
                              << std::flush &&
         std::rename(draft.c_str(), file.c_str()) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: primes FIRST LAST\n", stderr);
    return 2;
  }
  const long first = std::stol(argv[1]);
  const long last = std::stol(argv[2]);
  const std::string file = "primes-" + std::to_string(first) + ".state";
  std::signal(SIGTERM, [](int) { told_to_stop = 1; });

  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  Progress progress{.next = first};
  if (rank == 0) {
    const bool resumed = static_cast<bool>(std::ifstream(file) >> progress.next >> progress.primes);
    std::printf("%d ranks %s at %ld\n", ranks, resumed ? "resumed" : "began", progress.next);
    std::fflush(stdout);
  }
  MPI_Bcast(&progress, sizeof progress, MPI_BYTE, 0, MPI_COMM_WORLD);
  progress = count(progress, last, rank, ranks);

  if (rank == 0 && progress.next < last) {
    std::printf("%s at %ld\n", save(progress, file) ? "saved" : "could not save", progress.next);
  } else if (rank == 0) {
    std::printf("%ld primes from %ld to %ld\n", progress.primes, first, last);
    std::remove(file.c_str());
  }
  MPI_Finalize();
}

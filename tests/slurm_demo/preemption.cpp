#include "tests/slurm_demo/preemption.hpp"

#include <fmt/core.h>

#include <regex>
#include <thread>

#include "core/formats/file.hpp"
#include "tests/narration/narration.hpp"
#include "tests/sites/history.hpp"
#include "tests/sites/skew.hpp"

namespace tutti::test {
namespace {

// All the nodes are this host, so MPI is kept to shared memory.
std::string primes_job(const std::string& workdir) {
  return std::regex_replace(read_file(source_path("config/examples/primes.yaml"), mebibyte),
                            std::regex("    command:"),
                            fmt::format("    workdir: {}\n    env: {{UCX_TLS: 'self,sm'}}\n$&", workdir));
}

void check_resumption(const std::string& log, int primes) {
  const std::regex story(fmt::format(
      R"(began at (\d+)\n[^]*saved at (?!\1\n)(\d+)\n[^]*2 ranks resumed at \2\n{} primes)", primes));
  if (!std::regex_search(log, story))
    throw std::runtime_error("the program did not finish from its saved state:\n" + log);
}

}  // namespace

void preempt_an_mpi_program(TestFederation& federation) {
  std::filesystem::copy(PRIMES_PROGRAM, federation.work());
  const std::string description = primes_job(federation.work());
  show("Now a job of low priority takes every node:", description);
  const std::string job = federation.submit(description);
  const auto log = [&](const char* part) { return federation.tutti({"logs", job, part}).output; };
  await(federation, "the MPI ranks", [&] {
    return log("low").find("began") != std::string::npos && log("high").find("began") != std::string::npos;
  });
  std::this_thread::sleep_for(Seconds{5});  // so that there is work to lose

  const std::string urgent = federation.submit(clock_job({"east", "west"}, "name: urgent\n"));
  show("It is counting when an urgent job comes.\n\n$ tutti jobs", federation.ok({"jobs"}));
  await_completion(federation, urgent);
  show("The urgent job has run, and ours is to run again.\n\n$ tutti jobs", federation.ok({"jobs"}));
  await_completion(federation, job);
  show("Its history:", history_of(federation.query_json({"show", job})));
  show("$ tutti logs " + job, federation.ok({"logs", job}));
  check_resumption(log("low"), 216'816);
  check_resumption(log("high"), 196'033);
  fmt::print("\nBoth parts saved their state on SIGTERM, and finished from it with the right counts.\n");
}

}  // namespace tutti::test

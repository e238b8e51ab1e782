#include "tests/narration/narration.hpp"

#include <fmt/core.h>

#include <csignal>

namespace tutti::test {
namespace {

volatile std::sig_atomic_t interrupted = 0;

void stop_if_interrupted() {
  if (interrupted != 0) throw std::runtime_error("interrupted; the demo has been cleared away");
}

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, [](int) { interrupted = 1; });
}

void show(const std::string& heading, const std::string& text) {
  stop_if_interrupted();
  fmt::print("\n{}\n\n{}", heading, text);
  std::fflush(stdout);
}

void await(const TestFederation& federation, const std::string& what,
           const std::function<bool()>& condition) {
  federation.until(what, [&] { return interrupted != 0 || condition(); }, Seconds{300});
  stop_if_interrupted();
}

void await_completion(TestFederation& federation, const std::string& job) {
  await(federation, "job " + job + " to end",
        [&] { return federation.query_json({"show", job}).find("finished") != nullptr; });
  federation.await_state(job, "completed");
}

}  // namespace tutti::test

#include "tests/sites/skew.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tutti::test {

std::string clock_job(const Words& clusters, const std::string& more) {
  std::string job = "duration: 1m\n" + more + "parts:\n";
  for (const std::string& cluster : clusters) {
    job += fmt::format("  - {{name: {0}, cluster: {0}, nodes: 1, command: [date, +%s.%N]}}\n", cluster);
  }
  return job;
}

std::chrono::duration<double, std::milli> start_skew(TestFederation& federation, const std::string& job) {
  const Value completed = federation.await_state(job, "completed", Seconds{150});
  std::vector<double> clocks;
  for (const Value& part : completed.at("parts").as_list())
    clocks.push_back(std::stod(federation.ok({"logs", job, part.at("name").text})));
  const auto [first, last] = std::ranges::minmax(clocks);
  return std::chrono::duration<double>(last - first);
}

}  // namespace tutti::test

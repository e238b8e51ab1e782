// What the tests of the real programs share.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/federation/federation.hpp"

namespace tutti::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// A moment far enough ahead that nothing booked around it starts.
inline std::int64_t tomorrow(std::int64_t offset = 0) {
  static const auto base = std::time(nullptr) + 86400;
  return base + offset;
}

// Returns a job file with the part a on one node of alpha, and the part b on one node of beta.
inline std::string pair_job(const std::string& command, const std::string& more = "duration: 1m") {
  return fmt::format(
      "{0}\nparts:\n- {{name: a, cluster: alpha, nodes: 1, command: {1}}}\n- {{name: b, cluster: beta, "
      "nodes: 1, command: {1}}}",
      more, json_string(command));
}

inline std::string tomorrows_job() {
  return pair_job("true", fmt::format("duration: 1h\nstart: {}", tomorrow()));
}

// Returns the text under `key` in each item of a JSON list.
inline Words column(const Value& list, std::string_view key) {
  Words texts;
  for (const auto& item : list.items) texts.push_back(item.find(key) ? item.at(key).text : "null");
  return texts;
}

inline bool is_installed(const std::string& program) {
  return execute({"sh", "-c", "command -v " + program}).exit_code == 0;
}

MATCHER_P2(Exits, status, message, fmt::format("exits {} saying '{}'", status, message)) {
  *result_listener << "it exited " << arg.exit_code.value_or(-1) << " saying: " << arg.errors;
  return arg.exit_code == status && arg.errors.find(message) != std::string::npos;
}

}  // namespace tutti::test

// Short ways to describe jobs for simulated sites, such as `job(60, {part("alpha", 2), part("beta")})`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/model/job.hpp"

namespace tutti::testbed {

// A running time, in seconds, that is longer than any test.
inline constexpr std::int64_t until_stopped = 100'000'000;

inline Launch runs_for(std::int64_t seconds, int exit_code = 0) {
  return {.command = {std::to_string(seconds), std::to_string(exit_code)}};
}

// The same command, except that it keeps running through its grace, until SIGKILL.
inline Launch ignoring_sigterm(Launch launch) {
  launch.command.emplace_back("ignore-sigterm");
  return launch;
}

// A part that takes whole nodes. If `cluster` is empty, the part may run on any cluster.
inline PartSpec part(const std::string& cluster, std::int64_t nodes = 1,
                     Launch launch = runs_for(until_stopped)) {
  return {.clusters = cluster.empty() ? std::vector<std::string>{} : std::vector{cluster},
          .request = whole_nodes(nodes),
          .launch = std::move(launch)};
}

inline PartSpec on_hosts(PartSpec part, std::string hosts) {
  constrain(part.request, {Constraint::Op::hostlist, {std::move(hosts)}});
  return part;
}

// A job of that duration, whose parts are named p0, p1 and so on. Its other fields are taken from `rest`.
inline JobSpec job(std::int64_t seconds, std::vector<PartSpec> parts, JobSpec rest = {}) {
  for (std::size_t index = 0; index < parts.size(); ++index) parts[index].name = 'p' + std::to_string(index);
  rest.duration = Seconds{seconds};
  rest.parts = std::move(parts);
  return rest;
}

// The part with one input of that size, and an output.
inline PartSpec with_files(PartSpec part, std::int64_t bytes, const std::string& input = "data",
                           const std::string& output = "result") {
  part.files = {.inputs = {{.path = input, .digest = std::string(64, 'a'), .bytes = bytes}},
                .outputs = {output}};
  return part;
}

}  // namespace tutti::testbed

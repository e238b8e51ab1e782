#include "broker/jobs/start_signal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/formats/json.hpp"

namespace tutti::broker {
namespace {

// The range of TUTTI_PORT, which lies below the ports that Linux hands out by itself.
constexpr std::int64_t first_port = 20'000;
constexpr std::int64_t port_count = 12'000;

// The variables that are the same for every part of the job.
Variables job_variables(const Job& job) {
  Variables variables{{"TUTTI_JOB_ID", fmt::format("{}", job.id)},
                      {"TUTTI_ATTEMPT", fmt::to_string(job.run)},
                      {"TUTTI_PORT", fmt::to_string(first_port + format_as(job.id) % port_count)}};
  std::vector<std::string> peers;
  for (const PlannedPart& part : job.plan()->parts) {
    peers.push_back(fmt::format(R"({{"name":"{}","cluster":{},"hosts":{}}})", part.name,
                                json_string(part.cluster), json_string(part.status.hosts)));
    // A split part's own name stands for its first share.
    for (const auto& name : {job.spec->parts[part.part].name, part.name}) {
      variables.emplace("TUTTI_ADDR_" + variable_name(name), part.status.address);
    }
  }
  variables["TUTTI_PEERS"] = fmt::format("[{}]", fmt::join(peers, ","));
  return variables;
}

// Only a part's own site can tell whether two names are one file.
bool may_share_output(const Job& job) {
  return std::ranges::count_if(job.plan()->parts, [&](const PlannedPart& part) {
           const Launch& launch = job.spec->parts[part.part].launch_on(part.cluster);
           return !launch.output.empty() || !launch.error_output.empty();
         }) > 1;
}

}  // namespace

StartSignal start_signal_for(const Job& job, const PlannedPart& part, Instant at, Seconds grace) {
  const Plan& plan = *job.plan();
  std::int64_t nodes_before = 0;
  std::int64_t total_nodes = 0;
  for (const PlannedPart& share : plan.parts) {
    if (&share == &part) nodes_before = total_nodes;
    if (share.part == part.part) total_nodes += share.status.size.nodes;
  }

  const Time end = plan.interval_of(part).end;
  Variables variables = job_variables(job);
  variables.insert({{"TUTTI_PART", part.name},
                    {"TUTTI_CLUSTER", part.cluster},
                    {"TUTTI_HOSTS", part.status.hosts},
                    {"TUTTI_END", fmt::to_string(end.time_since_epoch().count())},
                    {"TUTTI_NNODES", fmt::to_string(part.status.size.nodes)},
                    {"TUTTI_TOTAL_NODES", fmt::to_string(total_nodes)},
                    {"TUTTI_NODE_OFFSET", fmt::to_string(nodes_before)}});
  StartSignal start_signal{part.name, at, end, grace, job.spec->warning, std::move(variables)};
  // A command has no batch script to tell apart from its steps.
  if (start_signal.warning && job.spec->parts[part.part].launch_on(part.cluster).script.empty())
    start_signal.warning->target = WarningSignal::Target::handlers;
  if (may_share_output(job)) start_signal.keep_output_since = plan.start;
  return start_signal;
}

void add_services(const Job& job, const PlannedPart& part, const Federation& federation,
                  StartSignal& start_signal) {
  std::vector<bool> listed(job.spec->parts.size());
  for (const PlannedPart& other : job.plan()->parts) {
    const PartSpec& spec = job.spec->parts[other.part];
    if (&other != &part && !job.spec->parts[part.part].serves.empty() &&
        reaches_directly(federation.at(other.cluster), part.cluster))
      start_signal.direct_address = part.status.address;
    // Only the first share of a split part serves.
    if (listed[other.part]) continue;
    listed[other.part] = true;
    for (const auto& [name, port] : spec.serves)
      start_signal.services.push_back({other.name, name, port, service_variable(spec.name, name)});
  }
}

bool reaches_directly(const Cluster& from, const std::string& to) {
  return from.name == to ||
         (from.inventory.streams && std::ranges::count(from.inventory.streams->direct, to) > 0);
}

}  // namespace tutti::broker

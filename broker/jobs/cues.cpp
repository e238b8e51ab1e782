#include "broker/jobs/cues.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/formats/json.hpp"

namespace tutti::broker {
namespace {

// Below the ports that Linux hands out by itself.
constexpr std::int64_t first_port = 20'000;
constexpr std::int64_t port_count = 12'000;

}  // namespace

Variables shared_variables(const Job& job) {
  Variables variables{{"TUTTI_JOB_ID", fmt::format("{}", job.id)},
                      {"TUTTI_ATTEMPT", fmt::to_string(job.run)},
                      {"TUTTI_PORT", fmt::to_string(first_port + format_as(job.id) % port_count)}};
  std::vector<std::string> peers;
  for (const Piece& piece : job.plan->pieces) {
    peers.push_back(fmt::format(R"({{"name":"{}","cluster":{},"hosts":{}}})", piece.name,
                                json_string(piece.cluster), json_string(piece.status.hosts)));
    // A split part's own name stands for its first share.
    for (const auto& name : {job.spec->parts[piece.part].name, piece.name}) {
      variables.emplace("TUTTI_ADDR_" + variable_name(name), piece.status.address);
    }
  }
  variables["TUTTI_PEERS"] = fmt::format("[{}]", fmt::join(peers, ","));
  return variables;
}

StartSignal cue_for(const Job& job, const Piece& piece, Variables shared, Instant at, Seconds grace) {
  const Plan& plan = *job.plan;
  std::int64_t nodes_before = 0;
  std::int64_t total_nodes = 0;
  for (const Piece& share : plan.pieces) {
    if (&share == &piece) nodes_before = total_nodes;
    if (share.part == piece.part) total_nodes += share.status.size.nodes;
  }
  const Time end = plan.stretch(piece).end;
  shared.insert({{"TUTTI_PART", piece.name},
                 {"TUTTI_CLUSTER", piece.cluster},
                 {"TUTTI_HOSTS", piece.status.hosts},
                 {"TUTTI_END", fmt::to_string(end.time_since_epoch().count())},
                 {"TUTTI_NNODES", fmt::to_string(piece.status.size.nodes)},
                 {"TUTTI_TOTAL_NODES", fmt::to_string(total_nodes)},
                 {"TUTTI_NODE_OFFSET", fmt::to_string(nodes_before)}});
  return {piece.name, at, end, grace, job.spec->warning, std::move(shared)};
}

}  // namespace tutti::broker

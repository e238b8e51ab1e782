// What an agent and a shepherd tell each other on a stream, where they share no file system. Each of a part's
// nodes then has a shepherd of its own. See docs/protocol.md.
//
// Each side sends its whole state whenever that changes, and again after a new connection.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/shepherd/messages.hpp"
#include "core/protocol/codec.hpp"
#include "core/stream/messages.hpp"

namespace tutti::agent {

// A shepherd gets this, in hexadecimal, in the variable TUTTI_TICKET.
struct ShepherdTicket {
  std::string part;  // the label of its PartId
  PartRun run;
  std::string key;

  TUTTI_FIELDS(part, run, key)
};

struct NodeReport {
  std::string address;
  bool is_ready = false;
  bool wants_claim = false;
  std::optional<StartNote> start;
  std::optional<Outcome> outcome;

  TUTTI_FIELDS(address, is_ready, wants_claim, start, outcome)
};

struct NodeDirections {
  PartControl control;
  bool is_abandoned = false;
  bool listen = false;
  std::optional<bool> has_claim;  // once that is settled
  std::optional<Outcome> decided_outcome;
  bool has_outcome = false;  // this node's has arrived
  bool is_over = false;      // the part's is saved

  TUTTI_FIELDS(control, is_abandoned, listen, has_claim, decided_outcome, has_outcome, is_over)
};

// The agent sends its directions at least this often, so that a shepherd notices an agent that has vanished.
inline constexpr Seconds directions_interval{5};

// What the bytes of a stream::Data are. The agent answers bytes of the log with stream::Consumed.
enum class NodeData : int { launch_spec, log, directions, report, removed_files };

void send_node_data(stream::Stream& stream, NodeData kind, const auto& value) {
  stream::send(stream, stream::Data{static_cast<int>(kind), encode(value)});
}

}  // namespace tutti::agent

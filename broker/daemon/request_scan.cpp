#include "broker/daemon/request_scan.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

#include "core/formats/value.hpp"
#include "core/protocol/decode_error.hpp"

namespace tutti::broker {
namespace {

// Reads the beginning of [version, {"ticket": N, ...}]. Returning false stops the parser.
struct TicketReader : msgpack::null_visitor {
  bool visit_str(const char* text, std::uint32_t size) {
    return at_ticket = std::string_view(text, size) == "ticket";
  }
  bool visit_positive_integer(std::uint64_t number) {
    if (at_ticket) ticket = static_cast<Ticket>(number);
    return !at_ticket;
  }

  bool at_ticket = false;
  Ticket ticket{};
};

struct MapEntryCounter : msgpack::null_visitor {
  bool start_map(std::uint32_t pairs) {
    constexpr std::uint32_t most_fields = 64;  // a smaller map may be a structure
    if (pairs > most_fields) entries += pairs;
    return true;
  }

  std::size_t entries = 0;
};

}  // namespace

Ticket peek_ticket(std::string_view encoded_request) {
  const auto head = encoded_request.substr(0, 32);
  TicketReader reader;
  msgpack::parse(head.data(), head.size(), reader);
  return reader.ticket;
}

void check_map_entries(std::string_view encoded_request) {
  MapEntryCounter counter;
  msgpack::parse(encoded_request.data(), encoded_request.size(), counter);
  if (counter.entries > max_document_values)
    throw DecodeError(fmt::format("a job may set at most {} variables and options", max_document_values));
}

}  // namespace tutti::broker

#include "broker/daemon/request_scan.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

#include "core/formats/value.hpp"
#include "core/protocol/decode_error.hpp"

namespace tutti::broker {
namespace {

// Reads the beginning of [version, {"ticket": N, "finds_leader": B, ...}]. Returning false stops the parser.
struct HeadReader : msgpack::null_visitor {
  bool visit_str(const char* text, std::uint32_t size) {
    field = {text, size};
    return field == "ticket" || field == "finds_leader";
  }
  bool visit_positive_integer(std::uint64_t number) {
    if (field == "ticket") head.ticket = static_cast<Ticket>(number);
    return true;
  }
  bool visit_boolean(bool value) {
    head.finds_leader = value;
    return false;
  }

  std::string_view field;
  RequestHead head;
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

RequestHead peek_head(std::string_view encoded_request) {
  const auto first_bytes = encoded_request.substr(0, 48);
  HeadReader reader;
  msgpack::parse(first_bytes.data(), first_bytes.size(), reader);
  return reader.head;
}

void check_map_entries(std::string_view encoded_request) {
  MapEntryCounter counter;
  msgpack::parse(encoded_request.data(), encoded_request.size(), counter);
  if (counter.entries > max_document_values)
    throw DecodeError(fmt::format("a job may set at most {} variables and options", max_document_values));
}

}  // namespace tutti::broker

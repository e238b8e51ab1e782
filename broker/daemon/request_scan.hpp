// Looks at a request's bytes without decoding them, so that it can be refused cheaply.
#pragma once

#include <string_view>

#include "core/model/ids.hpp"

namespace tutti::broker {

// The fields of a client::Request that every Tutti client sends before the body.
struct RequestHead {
  Ticket ticket{};
  bool finds_leader = false;
};

// Reads only the first bytes.
RequestHead peek_head(std::string_view encoded_request);

// Throws DecodeError if the request's large maps, such as environments, have more entries in all than a job
// file can have. Merely freeing so many would hold the broker up.
void check_map_entries(std::string_view encoded_request);

}  // namespace tutti::broker

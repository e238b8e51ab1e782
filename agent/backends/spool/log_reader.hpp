// Reads a part's log for a user, with a line of Tutti's own wherever output was left out.
#pragma once

#include <cstdint>

#include "agent/shepherd/log_files.hpp"
#include "core/protocol/client.hpp"

namespace tutti::agent {

// The two kinds of read that client::ReadLog describes. Each returns less than client::largest_log_read only
// if nothing follows so far. Both throw std::system_error.
client::Log read_attempt(const LogIndex& log, int attempt, std::int64_t offset);
client::Log read_whole_log(const LogIndex& log, std::int64_t offset);

}  // namespace tutti::agent

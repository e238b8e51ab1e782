#pragma once

#include "client/session/broker_client.hpp"
#include "core/report/timeline.hpp"

namespace tutti::cli {

// What the agents hold now. Its span is left to the caller.
report::Timeline fetch_timeline(client::BrokerClient& broker);

// As wide as the terminal, and in colour unless NO_COLOR is set.
void print_timeline(const report::Timeline& timeline);

}  // namespace tutti::cli

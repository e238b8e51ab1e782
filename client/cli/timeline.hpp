// The parts of `tutti timeline` that `tutti demo` also uses.
#pragma once

#include "client/session/broker_client.hpp"
#include "core/report/timeline.hpp"

namespace tutti::cli {

// Asks for the bookings and the load that the agents have now. The caller sets the timeline's span.
report::Timeline fetch_timeline(client::BrokerClient& broker);

// Draws the timeline as wide as the terminal, and in colour unless NO_COLOR is set.
void print_timeline(const report::Timeline& timeline);

}  // namespace tutti::cli

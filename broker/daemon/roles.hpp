// Runs a broker. On SQLite it is the leader for as long as it runs. On PostgreSQL it is a standby and a
// leader by turns. Each turn has sockets of its own, so members notice a change at once, and nothing that a
// deposed leader knew survives it.
#pragma once

#include "broker/daemon/config.hpp"

namespace tutti::broker {

// Returns after SIGTERM or SIGINT.
void serve_as_broker(BrokerConfig config);

}  // namespace tutti::broker

// Reads the table [web] of broker.toml.
#pragma once

#include "broker/daemon/config.hpp"
#include "core/formats/value.hpp"

namespace tutti::broker {

// Throws InputError.
void read_web_table(const Value& table, BrokerConfig& config);

}  // namespace tutti::broker

// Reads the scheduling policy from broker.toml. The `policy` and `queues` tables have the keys of Flux's own
// configuration.
#pragma once

#include "broker/placement/policy.hpp"
#include "core/formats/value.hpp"

namespace tutti::broker {

// Reads the `policy`, `queues`, `banks` and `links` tables. Throws InputError.
Policy read_policy(const Value& file);

}  // namespace tutti::broker

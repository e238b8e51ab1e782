// Reads the scheduling policy from broker.toml. The `policy` and `queues` tables have the keys of Flux's own
// configuration.
#pragma once

#include "broker/placement/policy.hpp"
#include "core/formats/value.hpp"

namespace tutti::broker {

// Reads the `policy`, `queues`, `banks` and `links` tables. Throws InputError.
Policy read_policy(const Value& file);

// Each begins with its place in the file from which `policy` was read.
std::vector<std::string> find_policy_warnings(const Value& file, const Policy& policy);

}  // namespace tutti::broker

#pragma once

#include "broker/placement/policy.hpp"
#include "core/formats/value.hpp"

namespace tutti::broker {

// The `policy`, `queues`, `banks` and `links` tables of the broker's file. Throws InputError.
Policy read_policy(const Value& file);

}  // namespace tutti::broker

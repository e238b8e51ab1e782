#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/formats/value.hpp"
#include "core/net/keys.hpp"

namespace tutti::net {

// Why this is neither tcp://HOST:PORT nor ipc://PATH, if it is neither.
std::optional<std::string> find_url_error(std::string_view url);

// What a peer needs to reach the broker.
struct BrokerEndpoint {
  std::string url;
  std::string broker_key;
  KeyPair keys;
};

// From the keys broker, broker-key and key-file of a user's or an agent's file. Throws InputError.
BrokerEndpoint read_broker_endpoint(const Value& file);

}  // namespace tutti::net

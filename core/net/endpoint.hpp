// The broker's address and the keys for connecting to it, as a user's or an agent's
// configuration file gives them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/formats/value.hpp"
#include "core/net/keys.hpp"
#include "core/net/proxy.hpp"

namespace tutti::net {

// Returns a message for the user if `url` is neither tcp://HOST:PORT nor ipc://PATH.
std::optional<std::string> find_url_error(std::string_view url);

// What a user's program or an agent needs to connect. `broker_key` is the broker's public key, and `keys` are
// the connecting side's own.
struct BrokerEndpoint {
  std::string url;
  std::string broker_key;
  KeyPair keys;
  std::optional<Proxy> proxy;

  // For messages: the URL, and the proxy if there is one.
  [[nodiscard]] std::string address() const {
    return proxy ? url + " through the proxy " + proxy->name : url;
  }
};

// Reads the settings `broker`, `broker-key`, `key-file` and `proxy`. Throws InputError.
BrokerEndpoint read_broker_endpoint(const Value& file);

}  // namespace tutti::net

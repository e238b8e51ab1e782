// The broker's address and the keys for connecting to it, as a user's or an agent's
// configuration file gives them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  // Of further brokers, any of which may be the leader. A connection dials only `url`.
  std::vector<std::string> other_urls;

  [[nodiscard]] std::vector<std::string> urls() const;
  // The same keys and proxy, for one broker alone.
  [[nodiscard]] BrokerEndpoint at(std::string broker_url) const;
  // Adds the address to which a standby has sent this side on. Returns false if it is known or of no use.
  bool learn(const std::optional<std::string>& leader);

  // For messages: the URLs, and the proxy if there is one.
  [[nodiscard]] std::string address() const;
};

// Reads the settings `broker`, `broker-key`, `key-file` and `proxy`. Throws InputError.
BrokerEndpoint read_broker_endpoint(const Value& file);

}  // namespace tutti::net

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/net/keys.hpp"

namespace tutti::net {

// Why this is neither tcp://HOST:PORT nor ipc://PATH, if it is neither.
std::optional<std::string> find_url_flaw(std::string_view url);

// What a peer needs to reach the broker.
struct Dial {
  std::string url;
  std::string server_key;
  KeyPair keys;
};

}  // namespace tutti::net

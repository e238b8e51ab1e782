#include "core/net/endpoint.hpp"

#include <fmt/core.h>

#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti::net {

std::optional<std::string> find_url_error(std::string_view url) {
  constexpr std::size_t scheme = std::string_view("tcp://").size();
  if (url.starts_with("ipc://") && url.size() > scheme) return {};
  const std::size_t colon = url.rfind(':');
  if (url.starts_with("tcp://") && colon > scheme && url.find_first_of(" \t;") == std::string_view::npos) {
    const auto port = parse_digits(url.substr(colon + 1));
    if (port && *port >= 1 && *port <= 65535) return {};
  }
  return fmt::format("{} is not an address; write it as tcp://HOST:PORT, with a port from 1 to 65535",
                     excerpt(url));
}

BrokerEndpoint read_broker_endpoint(const Value& file) {
  const Value& url = file.at("broker");
  if (const auto problem = find_url_error(url.as_text())) url.fail("broker: " + *problem);
  const Value& key = file.at("broker-key");
  const std::optional<std::string> broker_key = parse_key(key.as_text());
  if (!broker_key) key.fail("broker-key must be the broker's public key, 64 hexadecimal digits");
  const Value& key_file = file.at("key-file");
  const Value* proxy = file.find("proxy");
  if (proxy != nullptr && !url.text.starts_with("tcp://"))
    proxy->fail("proxy: only a tcp:// broker can be reached through one");
  return {url.as_text(), *broker_key,
          parsed(key_file, [&](const std::string&) { return read_key_file(as_path(key_file)); }),
          proxy != nullptr ? std::optional{parsed(*proxy, parse_proxy)} : std::nullopt};
}

}  // namespace tutti::net

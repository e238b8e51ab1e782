#include "core/net/endpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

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

std::vector<std::string> BrokerEndpoint::urls() const {
  std::vector<std::string> all{url};
  all.insert(all.end(), other_urls.begin(), other_urls.end());
  return all;
}

BrokerEndpoint BrokerEndpoint::at(std::string broker_url) const {
  return {std::move(broker_url), broker_key, keys, proxy};
}

bool BrokerEndpoint::learn(const std::optional<std::string>& leader) {
  if (!leader || find_url_error(*leader) || (proxy && !leader->starts_with("tcp://")) ||
      std::ranges::count(urls(), *leader) > 0)
    return false;
  other_urls.push_back(*leader);
  return true;
}

std::string BrokerEndpoint::address() const {
  return fmt::format("{}{}", fmt::join(urls(), " or "), proxy ? " through the proxy " + proxy->name : "");
}

BrokerEndpoint read_broker_endpoint(const Value& file) {
  const Value* proxy = file.find("proxy");
  const auto urls = file.at("broker").as_one_or_more();
  if (urls.empty()) file.at("broker").fail("broker is empty; give an address such as \"tcp://HOST:7470\"");
  for (const Value& url : urls) {
    if (const auto problem = find_url_error(url.as_text())) url.fail("broker: " + *problem);
    if (proxy != nullptr && !url.text.starts_with("tcp://"))
      proxy->fail("proxy: only a tcp:// broker can be reached through one");
  }
  const Value& key = file.at("broker-key");
  const std::optional<std::string> broker_key = parse_key(key.as_text());
  if (!broker_key) key.fail("broker-key must be the broker's public key, 64 hexadecimal digits");
  const Value& key_file = file.at("key-file");
  BrokerEndpoint endpoint{
      urls.front().text, *broker_key,
      parsed(key_file, [&](const std::string&) { return read_key_file(as_path(key_file)); }),
      proxy != nullptr ? std::optional{parsed(*proxy, parse_proxy)} : std::nullopt};
  for (const Value& url : urls) endpoint.learn(url.text);
  return endpoint;
}

}  // namespace tutti::net

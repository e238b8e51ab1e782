// An HTTP or SOCKS5 proxy that stands between a member and the broker.
#pragma once

#include <string>
#include <string_view>

namespace tutti::net {

struct Proxy {
  std::string url;   // for libcurl; it may hold a password
  std::string name;  // for messages: the URL without a user or a password
};

// Reads http://[USER:PASSWORD@]HOST:PORT, or the same with socks5://. Throws InputError, whose message never
// repeats the text.
Proxy parse_proxy(std::string_view text);

// Why the last try to reach the broker through a proxy failed. `detail` names the proxy.
struct ProxyFailure {
  std::string detail;
  std::string remedy;
  bool refused = false;  // by the proxy's own rules, so trying again will not help

  [[nodiscard]] std::string text() const { return detail + "; " + remedy; }
};

}  // namespace tutti::net

#include "core/net/proxy.hpp"

#include <fmt/core.h>

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "core/net/curl.hpp"

namespace tutti::net {

Proxy parse_proxy(std::string_view text) {
  const std::string typed(trimmed(text));
  // As in http_proxy, an address without a scheme is of an HTTP proxy.
  CurlUrl url(typed.find("://") == std::string::npos ? "http://" + typed : typed);
  const std::string scheme = url.get(CURLUPART_SCHEME);
  if ((scheme != "http" && scheme != "socks5" && scheme != "socks5h") || url.get(CURLUPART_PORT).empty() ||
      url.get(CURLUPART_PATH).size() > 1) {
    throw InputError(
        "write the proxy as http://HOST:PORT or socks5://HOST:PORT, with USER:PASSWORD@ before the host if "
        "it needs them, and %40 for an @ in those");
  }
  // Behind a firewall, often only the proxy can look the broker's name up.
  if (scheme == "socks5") url.set(CURLUPART_SCHEME, "socks5h");
  return {url.get(CURLUPART_URL),
          fmt::format("{}://{}:{}", scheme, url.get(CURLUPART_HOST), url.get(CURLUPART_PORT))};
}

}  // namespace tutti::net

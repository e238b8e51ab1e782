#include "core/net/proxy.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <memory>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::net {

Proxy parse_proxy(std::string_view text) {
  const std::string typed(trimmed(text));
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), &curl_url_cleanup);
  const auto part = [&url](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    return value == nullptr ? ""
                            : std::string(std::unique_ptr<char, void (*)(void*)>(value, &curl_free).get());
  };
  // As in http_proxy, an address without a scheme is of an HTTP proxy.
  const std::string whole = typed.find("://") == std::string::npos ? "http://" + typed : typed;
  const bool is_url =
      curl_url_set(url.get(), CURLUPART_URL, whole.c_str(), CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
  const std::string scheme = part(CURLUPART_SCHEME);
  if (!is_url || (scheme != "http" && scheme != "socks5" && scheme != "socks5h") ||
      part(CURLUPART_PORT).empty() || part(CURLUPART_PATH).size() > 1) {
    throw InputError(
        "write the proxy as http://HOST:PORT or socks5://HOST:PORT, with USER:PASSWORD@ before the host if "
        "it "
        "needs them, and %40 for an @ in those");
  }
  // Behind a firewall, often only the proxy can look the broker's name up.
  if (scheme == "socks5") curl_url_set(url.get(), CURLUPART_SCHEME, "socks5h", CURLU_NON_SUPPORT_SCHEME);
  return {part(CURLUPART_URL), fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT))};
}

}  // namespace tutti::net

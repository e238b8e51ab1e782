#include "core/net/endpoint.hpp"

#include <fmt/core.h>

#include "core/model/text.hpp"

namespace tutti::net {

std::optional<std::string> find_url_flaw(std::string_view url) {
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

}  // namespace tutti::net

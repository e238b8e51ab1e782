#include "core/stream/sockets.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <system_error>
#include <vector>

#include "core/model/text.hpp"
#include "core/process/process_table.hpp"

namespace tutti::stream {
namespace {

constexpr std::string_view ipc_scheme = "ipc://";

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  sockaddr_un& as_local() { return reinterpret_cast<sockaddr_un&>(storage); }
  [[nodiscard]] Descriptor new_socket() const {
    return Descriptor(::socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }
};

// A socket that is bound to an empty name gets a free one.
SocketAddress local_address(std::string_view path) {
  SocketAddress address{.storage = {.ss_family = AF_UNIX}};
  auto& name = address.as_local().sun_path;
  if (path.size() >= sizeof name) throw std::system_error(ENAMETOOLONG, std::generic_category());
  path.copy(name, path.size());
  if (path.starts_with('@')) name[0] = '\0';
  address.size = offsetof(sockaddr_un, sun_path) + (path == "@" ? 0 : path.size());
  return address;
}

std::vector<SocketAddress> resolve(const std::string& url) {
  if (url.starts_with(ipc_scheme)) return {local_address(std::string_view(url).substr(ipc_scheme.size()))};
  const auto [host, port] = parse_host_and_port(url);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    throw std::system_error(EADDRNOTAVAIL, std::generic_category(), "the name is not known");
  std::vector<SocketAddress> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    // As with ZeroMQ, a name means its IPv4 address if it has one.
    const auto added = addresses.emplace(each->ai_family == AF_INET ? addresses.begin() : addresses.end());
    added->size = each->ai_addrlen;
    std::memcpy(added->get(), each->ai_addr, each->ai_addrlen);
  }
  ::freeaddrinfo(found);
  return addresses;
}

HostAndPort numeric_address(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<int>(parse_digits(port.data()).value_or(0))};
}

std::string with_interface_resolved(const std::string& url) {
  if (url.starts_with(ipc_scheme)) return url;
  HostAndPort address = parse_host_and_port(url);
  if (address.host == "*") address.host = "0.0.0.0";
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return address.url();
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    if (each->ifa_name == address.host && each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET)
      address.host = numeric_address(each->ifa_addr, sizeof(sockaddr_in)).host;
  }
  ::freeifaddrs(interfaces);
  return address.url();
}

void set_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

// Returns the error, or 0.
int connect_within(int socket, SocketAddress& address, Seconds timeout) {
  if (::connect(socket, address.get(), address.size) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  pollfd watched{socket, POLLOUT, 0};
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(Millis{timeout}.count()))) > 0)
    ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace

std::string HostAndPort::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

HostAndPort HostAndPort::for_other_hosts() const {
  return {host == "0.0.0.0" || host == "::" || host == "*" ? host_name() : host, port};
}

HostAndPort parse_host_and_port(std::string_view text) {
  if (text.starts_with("tcp://")) text.remove_prefix(std::string_view("tcp://").size());
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = colon == std::string_view::npos ? std::nullopt : parse_digits(text.substr(colon + 1));
  return {std::string(host), static_cast<int>(port.value_or(0))};
}

Descriptor listen_on(const std::string& url) try {
  constexpr int backlog = 1024;
  SocketAddress address = resolve(with_interface_resolved(url)).front();
  Descriptor listener = address.new_socket();
  if (url.starts_with(ipc_scheme)) ::unlink(address.as_local().sun_path);
  set_option(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(listener.get(), address.get(), address.size) != 0 || ::listen(listener.get(), backlog) != 0)
    throw_errno("");
  return listener;
} catch (const std::system_error& error) {
  throw std::system_error(error.code(), "cannot listen on " + url);
}

Descriptor accept_from(int listener) {
  Descriptor socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) tune_connection(socket.get());
  return socket;
}

Stream dial(const std::string& url, const std::stop_token& stop, Seconds timeout) try {
  int error = ECANCELED;
  for (SocketAddress& address : resolve(url)) {
    Stream stream(address.new_socket(), stop);
    if (stop.stop_requested()) break;
    tune_connection(stream.socket());
    error = connect_within(stream.socket(), address, timeout);
    if (error == 0) return stream;
  }
  throw std::system_error(error, std::generic_category());
} catch (const std::system_error& error) {
  throw LinkError(fmt::format("cannot reach {}: {}", url, error.what()));
}

void tune_connection(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 9);
}

// Connecting a datagram socket sends nothing.
std::string own_address_towards(const std::string& url) {
  SocketAddress address = resolve(url).front();
  const Descriptor probe(::socket(address.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const bool has_route =
      url.starts_with("tcp://") && ::connect(probe.get(), address.get(), address.size) == 0;
  return has_route ? own_address(probe.get()).host : "127.0.0.1";
}

std::string url_of(int socket) {
  SocketAddress address;
  ::getsockname(socket, address.get(), &address.size);
  if (address.storage.ss_family != AF_UNIX) return own_address(socket).url();
  const char* name = address.as_local().sun_path;
  return name[0] == '\0' ? fmt::format("{}@{}", ipc_scheme, name + 1) : fmt::format("{}{}", ipc_scheme, name);
}

HostAndPort own_address(int socket) {
  SocketAddress address;
  ::getsockname(socket, address.get(), &address.size);
  return numeric_address(address.get(), address.size);
}

HostAndPort peer_address(int socket) {
  SocketAddress address;
  ::getpeername(socket, address.get(), &address.size);
  return numeric_address(address.get(), address.size);
}

}  // namespace tutti::stream

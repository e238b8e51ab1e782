#include "core/net/proxy_tunnel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "core/net/proxy_dial.hpp"

namespace tutti::net {
namespace {

// ZeroMQ dials again as soon as its connection is closed, and a proxy should not be asked that often.
constexpr int pause_after_failure_ms = 1000;

// Whether ZeroMQ closes its end within that time.
bool hangs_up(int local, int milliseconds) {
  pollfd end{local, 0, 0};
  return ::poll(&end, 1, milliseconds) > 0;
}

// Any account on the host can dial an abstract socket.
bool is_this_process(int local) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(local, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == ::getpid();
}

// Copies bytes both ways until either side closes.
void copy_between(int local, int remote) {
  const std::array sockets{local, remote};
  std::array<std::string, 2> unsent;  // to each of the sockets
  std::array<char, 65536> block;
  const auto has_failed = [](ssize_t result) { return result < 0 && errno != EAGAIN && errno != EINTR; };
  while (true) {
    std::array<pollfd, 2> ends{};
    for (const std::size_t side : {0, 1}) {
      const auto events =
          static_cast<short>((unsent[1 - side].empty() ? POLLIN : 0) | (unsent[side].empty() ? 0 : POLLOUT));
      ends[side] = {events == 0 && sockets[side] == remote ? -1 : sockets[side], events, 0};
    }
    if (has_failed(::poll(ends.data(), ends.size(), -1)) || (ends[0].revents & POLLHUP) != 0) return;
    for (const std::size_t side : {0, 1}) {
      std::string& bytes = unsent[1 - side];
      if (bytes.empty()) {
        const ssize_t count = ::recv(sockets[side], block.data(), block.size(), MSG_DONTWAIT);
        if (count == 0 || has_failed(count)) return;
        if (count < 0) continue;
        bytes.assign(block.data(), count);
      }
      const ssize_t sent = ::send(sockets[1 - side], bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (has_failed(sent)) return;
      if (sent > 0) bytes.erase(0, sent);
    }
  }
}

}  // namespace

ProxyTunnel::ProxyTunnel(const BrokerEndpoint& broker) : broker_(broker), entrance_(broker) {
  if (!broker.proxy) return;
  // Bound to no name, a socket gets an abstract one that is free.
  listener_ = Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(listener_.get(), generic, sizeof address.sun_family) != 0 ||
      ::listen(listener_.get(), 16) != 0 || ::getsockname(listener_.get(), generic, &size) != 0)
    throw_errno("cannot make a socket for the proxy");
  entrance_.url = std::string("ipc://@") + (address.sun_path + 1);

  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Descriptor local(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (local && is_this_process(local.get()) && !hangs_up(local.get(), 0)) serve(local.get());
    }
  });
}

// ZeroMQ's socket is closed by now, so the thread has only accept() to wait in.
ProxyTunnel::~ProxyTunnel() {
  thread_.request_stop();
  if (listener_) ::shutdown(listener_.get(), SHUT_RDWR);
}

std::optional<ProxyFailure> ProxyTunnel::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void ProxyTunnel::set_failure(std::optional<ProxyFailure> failure) {
  const std::scoped_lock lock(mutex_);
  failure_ = std::move(failure);
}

void ProxyTunnel::serve(int local) {
  const auto dialled = dial_through_proxy(broker_, [&](Millis elapsed, const ProxyFailure& so_far) {
    if (elapsed > Millis{1500}) set_failure(so_far);
    return !hangs_up(local, 0);
  });
  if (const auto* remote = std::get_if<Descriptor>(&dialled)) {
    set_failure(std::nullopt);
    copy_between(local, remote->get());
  } else if (!hangs_up(local, 0)) {
    set_failure(std::get<ProxyFailure>(dialled));
    hangs_up(local, pause_after_failure_ms);
  }
}

}  // namespace tutti::net

#include "core/net/proxy_tunnel.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <functional>
#include <memory>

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

constexpr const char* check_the_setting = "see that proxy has its kind, host and port right";

// Runs the transfer until it is done, or else until ZeroMQ closes its end. It calls `on_delay` while it takes
// long.
std::optional<CURLcode> perform(CURLM* transfers, int local, const std::function<void()>& on_delay) {
  const auto is_late_at = std::chrono::steady_clock::now() + std::chrono::milliseconds{1500};
  for (int running = 1; curl_multi_perform(transfers, &running) == CURLM_OK && !hangs_up(local, 0);) {
    if (const CURLMsg* done = curl_multi_info_read(transfers, &running)) return done->data.result;
    if (std::chrono::steady_clock::now() > is_late_at) on_delay();
    curl_multi_poll(transfers, nullptr, 0, 100, nullptr);
  }
  return std::nullopt;
}

ProxyFailure failure_of(CURL* curl, const std::string& message, const std::string& proxy,
                        const std::string& target) {
  long status = 0;
  long socks = 0;
  curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &status);
  curl_easy_getinfo(curl, CURLINFO_PROXY_ERROR, &socks);
  const std::string cause = status > 0 ? fmt::format("HTTP status {}", status) : message;
  const auto failure = [&](std::string_view what, std::string remedy, bool refused) {
    return ProxyFailure{fmt::format("the proxy {} {} ({})", proxy, what, cause), std::move(remedy), refused};
  };
  if (status == 401 || status == 407 || socks == CURLPX_NO_AUTH || socks == CURLPX_USER_REJECTED)
    return failure("wants a user and a password that it knows",
                   "put the right USER:PASSWORD@ before its host in proxy, with any @, : or / in them as "
                   "%40, %3A or %2F",
                   true);
  if ((status >= 300 && status < 500) || socks == CURLPX_REPLY_NOT_ALLOWED) {
    return failure("refused to connect to " + target,
                   target.ends_with(":443") ? "ask the site to allow that host"
                                            : "most allow only port 443, so have the broker listen there too",
                   true);
  }
  if (status >= 500 || (socks >= CURLPX_REPLY_ADDRESS_TYPE_NOT_SUPPORTED && socks <= CURLPX_REPLY_UNASSIGNED))
    return failure("could not connect to " + target, "see that the broker runs at that address", false);
  return failure("cannot be used", check_the_setting, false);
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

  curl_global_init(CURL_GLOBAL_DEFAULT);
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
  const std::string target = broker_.url.substr(std::string_view("tcp://").size());
  std::array<char, CURL_ERROR_SIZE> message{};
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> transfers(curl_multi_init(), &curl_multi_cleanup);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), &curl_easy_cleanup);
  const auto set = [&curl](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  set(CURLOPT_URL, ("http://" + target).c_str());
  set(CURLOPT_PROXY, broker_.proxy->url.c_str());
  set(CURLOPT_NOPROXY, "");
  for (const CURLoption on :
       {CURLOPT_HTTPPROXYTUNNEL, CURLOPT_CONNECT_ONLY, CURLOPT_NOSIGNAL, CURLOPT_TCP_KEEPALIVE})
    set(on, 1L);
  set(CURLOPT_ERRORBUFFER, message.data());

  curl_multi_add_handle(transfers.get(), curl.get());
  const auto result = perform(transfers.get(), local, [this] {
    set_failure(
        ProxyFailure{fmt::format("the proxy {} has not connected to the broker yet", broker_.proxy->name),
                     fmt::format("{}, and that it can reach the broker", check_the_setting), false});
  });
  if (!result) return;
  if (result != CURLE_OK) {
    set_failure(failure_of(curl.get(), message.data(), broker_.proxy->name, target));
    hangs_up(local, pause_after_failure_ms);
    return;
  }
  set_failure(std::nullopt);
  curl_socket_t remote = CURL_SOCKET_BAD;
  curl_easy_getinfo(curl.get(), CURLINFO_ACTIVESOCKET, &remote);
  copy_between(local, remote);
}

}  // namespace tutti::net

#include "tests/bench/federation/http_clients.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/model/text.hpp"
#include "core/stream/sockets.hpp"

namespace tutti::test {

std::string token_of(TestFederation& federation) {
  return std::string(trimmed(federation.ok({"token", "create"})));
}

// libcurl would take a third of the machine for this, which real clients do on hosts of their own.
void submit_all_over_http(const std::string& address, const std::string& token, bool with_tls,
                          const std::vector<std::string>& bodies, std::size_t connections,
                          const std::function<void()>& on_connected) {
  struct Client {
    stream::Stream stream;
    std::unique_ptr<BIO, decltype(&BIO_free_all)> bytes;
    std::string answer;
  };
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls(SSL_CTX_new(TLS_client_method()),
                                                              &SSL_CTX_free);
  SSL_CTX_clear_mode(tls.get(), SSL_MODE_AUTO_RETRY);
  const Descriptor watcher(::epoll_create1(EPOLL_CLOEXEC));
  std::vector<Client> clients;
  std::size_t sent = 0;
  const auto send_next = [&](const Client& client) {
    if (sent == bodies.size()) return;
    const std::string& body = bodies[sent++];
    const std::string request = fmt::format(
        "POST /v1/jobs HTTP/1.1\r\nAuthorization: Bearer {}\r\nIdempotency-Key: {}\r\nContent-Length: "
        "{}\r\n\r\n{}",
        token, sent, body.size(), body);
    while (BIO_puts(client.bytes.get(), request.c_str()) <= 0 && BIO_should_retry(client.bytes.get()))
      continue;
  };
  while (clients.size() < connections) {
    stream::Stream stream = stream::dial("tcp://" + address, {});
    ::fcntl(stream.socket(), F_SETFL, 0);
    epoll_event wanted{.events = EPOLLIN, .data = {.u64 = clients.size()}};
    ::epoll_ctl(watcher.get(), EPOLL_CTL_ADD, stream.socket(), &wanted);
    BIO* bytes = BIO_new_socket(stream.socket(), BIO_NOCLOSE);
    clients.push_back(
        {std::move(stream), {with_tls ? BIO_push(BIO_new_ssl(tls.get(), 1), bytes) : bytes, &BIO_free_all}});
    if (with_tls) BIO_do_handshake(clients.back().bytes.get());
  }
  on_connected();
  for (const Client& client : clients) send_next(client);

  std::array<epoll_event, 64> ready;
  std::array<char, stream::block_size> block;
  for (std::size_t answered = 0; answered < bodies.size();) {
    const int found = ::epoll_wait(watcher.get(), ready.data(), ready.size(), -1);
    for (const epoll_event& each : std::span(ready).first(std::max(found, 0))) {
      Client& client = clients[each.data.u64];
      const int size = BIO_read(client.bytes.get(), block.data(), block.size());
      if (size <= 0 && !BIO_should_retry(client.bytes.get()))
        throw std::runtime_error("a connection was closed");
      if (!client.answer.append(block.data(), std::max(size, 0)).ends_with("}\n")) continue;
      if (!client.answer.starts_with("HTTP/1.1 201")) throw std::runtime_error(client.answer);
      client.answer.clear();
      ++answered;
      send_next(client);
    }
  }
}

EventStreams::EventStreams(const std::string& address, const std::string& token, std::size_t count)
    : events_(count) {
  raise_descriptor_limit();
  Descriptor watcher(::epoll_create1(EPOLL_CLOEXEC));
  for (std::size_t index = 0; index < count; ++index) {
    stream::Stream client = stream::dial("tcp://" + address, {});
    client.write(fmt::format("GET /v1/events HTTP/1.1\r\nAuthorization: Bearer {}\r\n\r\n", token));
    epoll_event wanted{.events = EPOLLIN, .data = {.u64 = index}};
    ::epoll_ctl(watcher.get(), EPOLL_CTL_ADD, sockets_.emplace_back(::dup(client.socket())).get(), &wanted);
  }
  reader_ = std::jthread([this, watcher = std::move(watcher)](const std::stop_token& stop) {
    // Real clients are on other hosts, and take nothing from the daemons.
    std::ignore = ::nice(19);
    for (std::array<epoll_event, 64> ready; !stop.stop_requested();) {
      const int found = ::epoll_wait(watcher.get(), ready.data(), ready.size(), 100);
      for (const epoll_event& each : std::span(ready).first(std::max(found, 0))) {
        std::array<char, stream::block_size> block;
        const ssize_t size = ::read(sockets_[each.data.u64].get(), block.data(), block.size());
        events_[each.data.u64] += std::count(block.begin(), block.begin() + std::max<ssize_t>(size, 0), '{');
      }
    }
  });
}

std::int64_t EventStreams::fewest_events() const { return *std::ranges::min_element(events_); }

}  // namespace tutti::test

#include "core/stream/stream.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <functional>
#include <mutex>
#include <optional>
#include <system_error>

#include "core/stream/tls.hpp"

namespace tutti::stream {

struct Stream::State {
  State(Descriptor given, const std::stop_token& stop)
      : socket(std::move(given)), on_stop(stop, [this] { abort(); }) {}

  // A plain TCP peer can tell an abort only by a reset, which connecting to no address sends.
  void abort() noexcept {
    aborted = true;
    const sockaddr none{.sa_family = AF_UNSPEC};
    if (is_secure || ::connect(socket.get(), &none, sizeof none) != 0) ::shutdown(socket.get(), SHUT_RDWR);
  }

  // Repeats a call on the socket until it no longer would block.
  template <class Call>
  std::size_t when_ready(short event, Call call) {
    for (;;) {
      const ssize_t count = call();
      if (aborted) throw LinkError("the connection was closed");
      if (count >= 0) return static_cast<std::size_t>(count);
      if (errno != EAGAIN && errno != EINTR) throw LinkError(std::generic_category().message(errno));
      pollfd watched{socket.get(), event, 0};
      const Seconds limit = timeout;
      if (::poll(&watched, 1, limit >= forever ? -1 : static_cast<int>(Millis{limit}.count())) == 0)
        throw LinkError("the other side does not answer");
    }
  }

  std::size_t receive(std::span<char> into) {
    return when_ready(POLLIN, [&] { return ::recv(socket.get(), into.data(), into.size(), MSG_DONTWAIT); });
  }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      bytes.remove_prefix(when_ready(POLLOUT, [&] {
        return ::send(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      }));
    }
  }

  void receive_records() {
    std::array<char, block_size> buffer;
    const std::size_t count = receive(buffer);
    if (count == 0) throw LinkError("the connection was cut");
    const std::scoped_lock lock(mutex);
    tls->take_records({buffer.data(), count});
  }

  template <class Change>
  void send_records(Change change) {
    {
      const std::scoped_lock lock(mutex);
      change(*tls);
      tls->give_records(unsent);
    }
    send(unsent);
  }

  Descriptor socket;
  std::atomic<Seconds> timeout = usual_timeout;
  std::atomic<bool> aborted = false;
  std::atomic<bool> is_secure = false;
  std::mutex mutex;  // guards `tls`, and is never held while waiting
  std::optional<Tls> tls;
  std::string unsent;
  std::stop_callback<std::function<void()>> on_stop;
};

Stream::Stream(Descriptor socket, const std::stop_token& stop)
    : state_(std::make_unique<State>(std::move(socket), stop)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::secure(Tls tls) {
  state_->tls.emplace(std::move(tls));
  state_->is_secure = true;
  for (;;) {
    auto progress = Tls::Handshake::under_way;
    state_->send_records([&](Tls& session) { progress = session.advance_handshake(); });
    if (progress == Tls::Handshake::done) return;
    if (progress == Tls::Handshake::failed) throw KeyRefused("the other side does not accept this key");
    state_->receive_records();
  }
}

void Stream::set_timeout(Seconds timeout) { state_->timeout = timeout; }

std::size_t Stream::read_some(std::span<char> into) {
  if (!state_->is_secure) return state_->receive(into);
  for (;; state_->receive_records()) {
    const std::scoped_lock lock(state_->mutex);
    if (const auto count = state_->tls->decrypt(into)) return *count;
  }
}

void Stream::read_all(std::span<char> into) {
  while (!into.empty()) {
    const std::size_t count = read_some(into);
    if (count == 0) throw LinkError("the connection was closed");
    into = into.subspan(count);
  }
}

void Stream::write(std::string_view bytes) {
  if (!state_->is_secure) return state_->send(bytes);
  for (std::size_t at = 0; at < bytes.size(); at += block_size)
    state_->send_records([&](Tls& tls) { tls.encrypt(bytes.substr(at, block_size)); });
}

void Stream::finish_writing() {
  // Proxies close both directions when one ends, so an encrypted stream says this within TLS alone.
  if (state_->is_secure) return state_->send_records([](Tls& tls) { tls.finish(); });
  ::shutdown(socket(), SHUT_WR);
}

std::optional<char> Stream::peek() {
  char first = 0;
  const auto look = [&] { return ::recv(socket(), &first, 1, MSG_DONTWAIT | MSG_PEEK); };
  return state_->when_ready(POLLIN, look) > 0 ? std::optional{first} : std::nullopt;
}

bool Stream::is_readable() const {
  const std::scoped_lock lock(state_->mutex);
  pollfd watched{socket(), POLLIN, 0};
  return (state_->tls && state_->tls->has_unread()) || ::poll(&watched, 1, 0) > 0;
}

void Stream::abort() noexcept { state_->abort(); }

int Stream::socket() const { return state_->socket.get(); }

}  // namespace tutti::stream

#include "core/net/shared_port.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "core/net/asio.hpp"
// These must come after the header above.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include "core/stream/sockets.hpp"
#include "core/stream/tls.hpp"

namespace tutti::net {
namespace {

using Watch = boost::asio::posix::stream_descriptor;
using WaitError = boost::system::error_code;

constexpr Seconds time_to_speak{10};

template <class Query>
std::string local_name(int socket, Query query) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  return query(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0 ? address.sun_path + 1 : "";
}

// Two sockets, each of which is sent what the other receives, until either closes.
class Splice : public std::enable_shared_from_this<Splice> {
 public:
  Splice(Watch outer, Watch inner, std::shared_ptr<SharedPort::ByteCount> inward)
      : sockets_{std::move(outer), std::move(inner)}, inward_(std::move(inward)) {}

  void start() {
    for (const std::size_t from : {0, 1}) copy(from);
  }

 private:
  // Only what has been sent is taken from the socket, so a slow peer needs no buffer here.
  void copy(std::size_t from) {
    Watch& source = sockets_[from];
    Watch& target = sockets_[1 - from];
    std::array<char, stream::block_size> block;
    const ssize_t count = ::recv(source.native_handle(), block.data(), block.size(), MSG_DONTWAIT | MSG_PEEK);
    const ssize_t sent =
        count <= 0 ? count : ::send(target.native_handle(), block.data(), count, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count == 0 || (sent < 0 && errno != EAGAIN && errno != EINTR)) return close();
    if (sent > 0) ::recv(source.native_handle(), block.data(), sent, MSG_DONTWAIT);
    if (sent > 0 && from == 0) *inward_ += sent;

    auto next = [self = shared_from_this(), from](WaitError error) {
      if (!error) self->copy(from);
    };
    count > 0 && sent < count ? target.async_wait(Watch::wait_write, std::move(next))
                              : source.async_wait(Watch::wait_read, std::move(next));
  }

  void close() {
    WaitError ignored;
    for (Watch& socket : sockets_) socket.close(ignored);  // NOLINT(bugprone-unused-return-value)
  }

  std::array<Watch, 2> sockets_;
  std::shared_ptr<SharedPort::ByteCount> inward_;
};

}  // namespace

class SharedPort::State {
 public:
  State(std::string zeromq_url, std::function<void(Descriptor)> on_stream)
      : zeromq_url_(std::move(zeromq_url)), on_stream_(std::move(on_stream)) {}
  State(const State&) = delete;
  ~State() { context_.stop(); }

  void add_listener(Descriptor listener) {
    boost::asio::post(context_, [this, socket = std::move(listener)]() mutable {
      accept(listeners_.emplace_back(context_, socket.release()));
    });
  }

  std::shared_ptr<const ByteCount> count_for(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto found = counts_.find(name);
    return found == counts_.end() ? nullptr : found->second.lock();
  }

 private:
  struct Newcomer {
    Watch socket;
    boost::asio::steady_timer timer;
  };

  void accept(Watch& listener) {
    while (Descriptor socket = stream::accept_from(listener.native_handle()))
      await_first_byte(std::move(socket));
    if (errno == EAGAIN)
      return listener.async_wait(Watch::wait_read, [this, &listener](WaitError) { accept(listener); });
    // Out of descriptors, most likely.
    const auto pause = std::make_shared<boost::asio::steady_timer>(context_, Millis{100});
    pause->async_wait([this, &listener, pause](WaitError) { accept(listener); });
  }

  void await_first_byte(Descriptor socket) {
    const auto newcomer = std::make_shared<Newcomer>(
        Newcomer{Watch(context_, socket.release()), boost::asio::steady_timer(context_, time_to_speak)});
    newcomer->timer.async_wait([newcomer](WaitError cancelled) {
      if (!cancelled && newcomer->socket.is_open()) newcomer->socket.cancel();
    });
    newcomer->socket.async_wait(Watch::wait_read, [this, newcomer](WaitError error) {
      newcomer->timer.cancel();
      char first = 0;
      if (error || ::recv(newcomer->socket.native_handle(), &first, 1, MSG_DONTWAIT | MSG_PEEK) != 1) return;
      first == stream::tls_handshake_byte ? on_stream_(Descriptor(newcomer->socket.release()))
                                          : pass_to_zeromq(std::move(newcomer->socket));
    });
  }

  // The inner socket gets a name, by which its count is found from ZeroMQ's end.
  void pass_to_zeromq(Watch outer) {
    Descriptor inner(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    const auto* generic = reinterpret_cast<const sockaddr*>(&address);
    if (::bind(inner.get(), generic, sizeof address.sun_family) != 0) return;
    const std::string name = local_name(inner.get(), ::getsockname);
    const std::shared_ptr<ByteCount> count(new ByteCount(0), [this, name](const ByteCount* unused) {
      delete unused;
      const std::scoped_lock lock(mutex_);
      if (const auto found = counts_.find(name); found != counts_.end() && found->second.expired())
        counts_.erase(found);
    });
    {
      const std::scoped_lock lock(mutex_);
      counts_[name] = count;
    }
    const std::size_t size =
        zeromq_url_.copy(address.sun_path + 1, sizeof address.sun_path - 1, zeromq_url_.find('@') + 1);
    if (::connect(inner.get(), generic, offsetof(sockaddr_un, sun_path) + 1 + size) != 0) return;
    std::make_shared<Splice>(std::move(outer), Watch(context_, inner.release()), count)->start();
  }

  std::string zeromq_url_;
  std::function<void(Descriptor)> on_stream_;
  std::mutex mutex_;  // guards `counts_`
  std::map<std::string, std::weak_ptr<ByteCount>> counts_;
  boost::asio::io_context context_;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_{context_.get_executor()};
  std::list<Watch> listeners_;
  std::jthread thread_{[this] { context_.run(); }};
};

SharedPort::SharedPort(std::string zeromq_url, std::function<void(Descriptor)> on_stream)
    : state_(std::make_unique<State>(std::move(zeromq_url), std::move(on_stream))) {
  // Each of ZeroMQ's connections takes three.
  raise_descriptor_limit();
}

SharedPort::~SharedPort() = default;

std::string SharedPort::listen_on(const std::string& url) {
  Descriptor listener = stream::listen_on(url);
  std::string bound = stream::url_of(listener.get());
  state_->add_listener(std::move(listener));
  return bound;
}

std::shared_ptr<const SharedPort::ByteCount> SharedPort::bytes_received_by(int zeromq_socket) const {
  return state_->count_for(local_name(zeromq_socket, ::getpeername));
}

}  // namespace tutti::net

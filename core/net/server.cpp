#include "core/net/server.hpp"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <zmq_addon.hpp>

#include "core/net/socket.hpp"

namespace tutti::net {
namespace {

constexpr int zap_enforce_domain = 93;  // a draft name in libzmq 4.3, but accepted by number

// ZeroMQ bounds a queue by count alone, so large messages are also counted in bytes.
constexpr std::size_t large_message = 16384;
constexpr std::size_t max_unsent_bytes = std::size_t{64} << 20;
using UnsentBytes = std::atomic<std::size_t>;

// A message that counts towards its peer's backlog until ZeroMQ is done with it.
struct CountedMessage {
  static zmq::message_t wrap(std::string bytes, std::shared_ptr<UnsentBytes> backlog) {
    *backlog += bytes.size();
    auto* counted = new CountedMessage{std::move(bytes), std::move(backlog)};
    return {counted->bytes.data(), counted->bytes.size(), &CountedMessage::release, counted};
  }
  static void release(void* /*data*/, void* hint) {
    const std::unique_ptr<CountedMessage> counted(static_cast<CountedMessage*>(hint));
    *counted->backlog -= counted->bytes.size();
  }

  std::string bytes;
  std::shared_ptr<UnsentBytes> backlog;
};

// ZeroMQ asks this socket whether to admit each key (ZAP, its authentication protocol). The socket must be
// bound before the router, because ZeroMQ admits every key while there is none.
zmq::socket_t open_zap_socket(zmq::context_t& context) {
  zmq::socket_t zap_socket = make_socket(context, zmq::socket_type::rep);
  zap_socket.bind("inproc://zeromq.zap.01");
  return zap_socket;
}

zmq::socket_t open_router(zmq::context_t& context, const std::string& url, const KeyPair& keys) {
  zmq::socket_t router = make_socket(context, zmq::socket_type::router, url);
  const int on = 1;
  zmq_setsockopt(router.handle(), zap_enforce_domain, &on, sizeof on);
  router.set(zmq::sockopt::zap_domain, "tutti");
  router.set(zmq::sockopt::curve_server, true);
  router.set(zmq::sockopt::curve_secretkey, key_bytes(keys.secret_key));
  router.set(zmq::sockopt::router_mandatory, true);
  router.set(zmq::sockopt::backlog, 1024);
  router.set(zmq::sockopt::handshake_ivl, 10'000);
  try {
    router.bind(url);
  } catch (const zmq::error_t& error) {
    throw std::runtime_error(fmt::format("cannot listen on {}: {}", url, error.what()));
  }
  return router;
}

}  // namespace

struct Server::State {
  State(EventLoop& loop, const std::string& url, const KeyPair& keys, Handlers given)
      : handlers(std::move(given)),
        zap_socket(open_zap_socket(context)),
        router(open_router(context, url, keys)),
        zap_reader(loop, zap_socket, [this](auto& request) { authenticate(request); }),
        router_reader(loop, router, [this](auto& frames) { deliver(frames); }, handlers.after_batch) {}

  // Answers a ZAP request (ZeroMQ RFC 27), whose frames are: version, id, domain, address, routing id,
  // mechanism and key.
  void authenticate(const std::vector<zmq::message_t>& request) {
    const bool curve = request.size() == 7 && request[5].to_string_view() == "CURVE";
    const std::string key = curve ? key_text(request[6].to_string_view()) : "";
    const std::string_view status = curve && handlers.admits(key) ? "200" : "400";
    const std::array reply{zmq::str_buffer("1.0"), zmq::const_buffer(request[1].data(), request[1].size()),
                           zmq::buffer(status),    zmq::const_buffer(),
                           zmq::buffer(key),       zmq::const_buffer()};
    zmq::send_multipart(zap_socket, reply);
  }

  void deliver(std::vector<zmq::message_t>& frames) {
    // The sender's key is reliably attached only to the body's frame.
    const char* key = zmq_msg_gets(frames.back().handle(), "User-Id");
    if (frames.size() != 2 || key == nullptr) return;
    handlers.on_message({key, frames.front().to_string_view(), frames.back().to_string_view()});
  }

  std::shared_ptr<UnsentBytes> backlog_of(std::string_view route) {
    std::erase_if(backlogs, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<UnsentBytes>& known = backlogs[std::string(route)];
    std::shared_ptr<UnsentBytes> backlog = known.lock();
    if (!backlog) known = backlog = std::make_shared<UnsentBytes>(0);
    return backlog;
  }

  Handlers handlers;
  std::map<std::string, std::weak_ptr<UnsentBytes>> backlogs;
  zmq::context_t context;
  zmq::socket_t zap_socket;
  zmq::socket_t router;
  SocketReader zap_reader;
  SocketReader router_reader;
};

Server::Server(EventLoop& loop, const std::string& url, const KeyPair& keys, Handlers handlers)
    : state_(std::make_unique<State>(loop, url, keys, std::move(handlers))) {}

Server::~Server() = default;

bool Server::send(std::string_view route, std::string bytes) {
  if (route.empty() || !fits_in_frame(bytes.size())) return false;
  zmq::message_t body;
  if (bytes.size() < large_message) {
    body.rebuild(bytes.data(), bytes.size());
  } else {
    std::shared_ptr<UnsentBytes> backlog = state_->backlog_of(route);
    if (*backlog >= max_unsent_bytes) return false;
    body = CountedMessage::wrap(std::move(bytes), std::move(backlog));
  }
  state_->router_reader.check_again();
  void* router = state_->router.handle();
  return TEMP_FAILURE_RETRY(zmq_send(router, route.data(), route.size(), ZMQ_SNDMORE | ZMQ_DONTWAIT)) >= 0 &&
         TEMP_FAILURE_RETRY(zmq_msg_send(body.handle(), router, ZMQ_DONTWAIT)) >= 0;
}

std::string Server::url() const { return state_->router.get(zmq::sockopt::last_endpoint); }

}  // namespace tutti::net

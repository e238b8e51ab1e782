#include "core/net/server.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <zmq_addon.hpp>

#include "core/net/connection_table.hpp"
#include "core/net/socket.hpp"

namespace tutti::net {
namespace {

// These options have draft names in libzmq 4.3, but are accepted by number.
constexpr int zap_enforce_domain = 93;
constexpr int zero_copy_receive = 10;

// ZeroMQ bounds a queue by count alone, so large messages are also counted in bytes.
constexpr std::size_t large_message = 16384;
constexpr std::size_t max_unsent_bytes = std::size_t{64} << 20;
using UnsentBytes = ConnectionTable::UnsentBytes;

// A message that counts towards its peer's backlog until ZeroMQ is done with it.
struct CountedMessage {
  static zmq::message_t wrap(std::string bytes, std::shared_ptr<UnsentBytes> backlog) {
    *backlog += bytes.size();
    auto* counted = new CountedMessage{std::move(bytes), std::move(backlog)};
    return {counted->bytes.data(), counted->bytes.size(), &CountedMessage::release_sent_message, counted};
  }
  static void release_sent_message(void* /*data*/, void* hint) {
    const std::unique_ptr<CountedMessage> counted(static_cast<CountedMessage*>(hint));
    *counted->backlog -= counted->bytes.size();
  }

  std::string bytes;
  std::shared_ptr<UnsentBytes> backlog;
};

// With zero-copy receiving, a frame of a few bytes can keep a whole read buffer of 8 KiB alive.
zmq::context_t open_context() {
  zmq::context_t context;
  zmq_ctx_set(context.handle(), zero_copy_receive, 0);
  return context;
}

// ZeroMQ asks this socket whether to admit each key (ZAP, its authentication protocol). The socket must be
// bound before the router, because ZeroMQ admits every key while there is none.
zmq::socket_t open_zap_socket(zmq::context_t& context) {
  zmq::socket_t zap_socket = make_socket(context, zmq::socket_type::rep);
  zap_socket.bind("inproc://zeromq.zap.01");
  return zap_socket;
}

// The user id is reliably attached only to the frame of a message's body.
std::string copy_zap_user_id(const zmq::message_t& body) {
  const char* id = zmq_msg_gets(body.handle(), "User-Id");
  return id == nullptr ? "" : id;
}

zmq::socket_t open_router(zmq::context_t& context, const KeyPair& keys) {
  zmq::socket_t router = make_socket(context, zmq::socket_type::router);
  const int on = 1;
  zmq_setsockopt(router.handle(), zap_enforce_domain, &on, sizeof on);
  router.set(zmq::sockopt::zap_domain, "tutti");
  router.set(zmq::sockopt::curve_server, true);
  router.set(zmq::sockopt::curve_secretkey, key_bytes(keys.secret_key));
  router.set(zmq::sockopt::router_mandatory, true);
  router.set(zmq::sockopt::backlog, 1024);
  router.set(zmq::sockopt::handshake_ivl, 10'000);
  return router;
}

}  // namespace

std::string_view key_of_route(std::string_view route) { return route.substr(0, route.find(' ')); }

struct Server::State {
  State(EventLoop& loop, const KeyPair& keys, Handlers given)
      : handlers(std::move(given)),
        zap_socket(open_zap_socket(context)),
        router(open_router(context, keys)),
        port(inner_url, handlers.on_stream),
        connections(loop, context, router, port, usual_max_unread_bytes,
                    [this](std::string_view route) { handlers.on_cut(key_of_route(route)); }),
        zap_reader(loop, zap_socket, [this](auto& request) { authenticate(request); }),
        router_reader(loop, router, [this](auto& frames) { deliver(frames); }, handlers.after_batch) {
    router.bind(inner_url);
  }

  // Answers a ZAP request (ZeroMQ RFC 27), whose frames are: version, id, domain, address, routing id,
  // mechanism and key. ZeroMQ attaches the answer's user id, here the route, to the connection's messages.
  void authenticate(const std::vector<zmq::message_t>& request) {
    const bool curve = request.size() == 7 && request[5].to_string_view() == "CURVE";
    const std::string key = curve ? key_text(request[6].to_string_view()) : "";
    const std::string_view status = curve && handlers.admits(key) ? "200" : "400";
    const std::string route = connections.new_route(key);
    const std::array reply{zmq::str_buffer("1.0"), zmq::const_buffer(request[1].data(), request[1].size()),
                           zmq::buffer(status),    zmq::const_buffer(),
                           zmq::buffer(route),     zmq::const_buffer()};
    zmq::send_multipart(zap_socket, reply);
  }

  void deliver(std::vector<zmq::message_t>& frames) {
    const zmq::message_t& body = frames.back();
    const std::string route = copy_zap_user_id(body);
    if (route.empty()) return;
    const std::string_view key = key_of_route(route);
    auto* connection = connections.note_message(route, frames.front().to_string_view(), body);
    if (connection) connection->max_unread_bytes = handlers.max_unread_bytes(key);
    if (frames.size() == 2) return handlers.on_message({key, route, body.to_string_view()});
    connections.update();
    if (const auto* open = connections.find(route)) connections.cut(*open);
  }

  Handlers handlers;
  zmq::context_t context = open_context();
  zmq::socket_t zap_socket;
  zmq::socket_t router;
  std::string inner_url = fmt::format("ipc://@tutti-{:016x}", fresh_seed());
  std::string url;
  SharedPort port;
  ConnectionTable connections;
  SocketReader zap_reader;
  SocketReader router_reader;
};

Server::Server(EventLoop& loop, const std::string& url, const KeyPair& keys, Handlers handlers)
    : state_(std::make_unique<State>(loop, keys, std::move(handlers))) {
  listen_on(url);
}

void Server::listen_on(const std::string& url) {
  try {
    state_->url = state_->port.listen_on(url);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::permission_denied || !url.starts_with("tcp://")) throw;
    throw std::runtime_error(fmt::format(
        "{}; a port below 1024 needs CAP_NET_BIND_SERVICE, which tutti-broker.service gives", error.what()));
  }
}

Server::~Server() = default;

bool Server::send(std::string_view route, std::string bytes) {
  const auto* connection = state_->connections.find(route);
  if (connection == nullptr || !fits_in_frame(bytes.size())) return false;
  const bool large = bytes.size() >= large_message;
  if (large && *connection->unsent_bytes >= max_unsent_bytes) return false;
  zmq::message_t body =
      large ? CountedMessage::wrap(std::move(bytes), connection->unsent_bytes) : zmq::message_t(bytes);

  state_->router_reader.check_again();
  void* router = state_->router.handle();
  const std::string& id = connection->routing_id;
  if (TEMP_FAILURE_RETRY(zmq_send(router, id.data(), id.size(), ZMQ_SNDMORE | ZMQ_DONTWAIT)) < 0)
    return false;
  // ZeroMQ has now chosen the peer. If the connection has closed, that may be another peer which has claimed
  // the routing id. The message cannot be withdrawn any more, but it can be empty.
  const bool connected = is_connected(route);
  if (!connected) body.rebuild();
  return TEMP_FAILURE_RETRY(zmq_msg_send(body.handle(), router, ZMQ_DONTWAIT)) >= 0 && connected;
}

bool Server::is_connected(std::string_view route) {
  state_->connections.update();
  return state_->connections.find(route) != nullptr;
}

std::string Server::url() const { return state_->url; }

}  // namespace tutti::net

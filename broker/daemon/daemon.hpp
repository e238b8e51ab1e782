// The broker's process: connects the engine, which does no I/O, to a socket, a store and a timer. Requests
// that change the members or the configuration are handled here, and never reach the engine.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "broker/daemon/agent_routes.hpp"
#include "broker/daemon/config.hpp"
#include "broker/daemon/request_queue.hpp"
#include "broker/engine/engine.hpp"
#include "broker/web/status_server.hpp"
#include "core/net/loop.hpp"
#include "core/net/server.hpp"
#include "core/net/worker.hpp"
#include "core/protocol/decode_error.hpp"
#include "core/store/store.hpp"

namespace tutti::broker {

class BrokerDaemon {
 public:
  explicit BrokerDaemon(BrokerConfig config);

  // Runs until SIGTERM or SIGINT. If a write fails, throws StoreError without having sent anything that
  // depends on that write.
  void run();

 private:
  using DecodedRequest = std::variant<client::Request, DecodeError>;

  net::Server::Handlers server_handlers();
  void receive(const net::IncomingMessage& message);
  void receive_frame(const Member& agent, const net::IncomingMessage& message);
  void enqueue_request(const net::IncomingMessage& message);
  void refuse_unreadable(const Member& sender, std::string_view route, const DecodeError& error);

  void step();
  void serve_requests();
  void decode_and_serve_later(QueuedRequest queued);
  void serve(const QueuedRequest& queued, DecodedRequest decoded);
  void enqueue_reply(std::string route, client::Reply reply);
  void send_replies();
  void send(std::string_view route, const client::Reply& reply);
  void request_site_load();

  bool admits(std::string_view key);
  // Logs at most one warning every few seconds. This is for warnings that a peer can cause at will.
  void warn_rate_limited(std::string text);

  client::ReplyBody handle_admin_request(const client::RequestBody& request,
                                         const std::string& administrator);
  client::ReplyBody reload();
  void set_members(Members members);

  BrokerConfig config_;
  net::EventLoop loop_;
  std::unique_ptr<Store> store_;
  Engine engine_;
  RequestQueue requests_;
  AgentRoutes agent_routes_;
  Instant next_warning_{};
  net::Timer wake_;
  StreamServer streams_;
  net::Server server_;
  net::Worker decoder_;
  NotifyCommand notify_;
  std::optional<web::StatusServer> status_server_;
};

}  // namespace tutti::broker

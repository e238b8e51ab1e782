// The broker's process: connects the engine, which does no I/O, to a socket, a store and a timer. Requests
// about members, tokens or the configuration are handled here, and never reach the engine.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "broker/daemon/agent_routes.hpp"
#include "broker/daemon/config.hpp"
#include "broker/daemon/request_queue.hpp"
#include "broker/engine/engine.hpp"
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
  using OnLocalReply = std::function<void(client::ReplyBody)>;

  net::Server::Handlers server_handlers();
  void receive(const net::IncomingMessage& message);
  void receive_frame(const Member& agent, const net::IncomingMessage& message);
  void enqueue_request(QueuedRequest queued);
  void post_local_request(std::string key, std::string bytes, OnLocalReply on_reply);
  void refuse_unreadable(const Member& sender, std::string_view route, const DecodeError& error);

  void step();
  void serve_requests();
  void decode_and_serve_later(QueuedRequest queued);
  void serve(const QueuedRequest& queued, DecodedRequest decoded);
  void send_replies();
  void send(std::string_view route, client::Reply reply);

  bool admits(std::string_view key);
  // Logs at most one warning every few seconds. This is for warnings that a peer can cause at will.
  void warn_rate_limited(std::string text);

  // administration.cpp. The first returns nothing for a request that is the engine's.
  std::optional<client::ReplyBody> administer(const client::RequestBody& request, const std::string& key,
                                              const Member& user);
  client::ReplyBody change_members(const client::RequestBody& request, const std::string& administrator);
  client::ReplyBody change_tokens(const std::function<client::ReplyBody(TokenTable&)>& change);
  client::ReplyBody reload();
  void set_members(Members members);
  void prune_tokens();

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
  std::map<std::string, OnLocalReply, std::less<>> local_requests_;  // by route
  std::uint64_t local_requests_made_ = 0;
  std::optional<web::WebServer> web_;
};

}  // namespace tutti::broker

// The broker while it leads: connects the engine, which does no I/O, to a socket, a store and a timer.
// Requests about members, tokens or the configuration are handled here, and never reach the engine.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "broker/daemon/agent_routes.hpp"
#include "broker/daemon/config.hpp"
#include "broker/daemon/request_queue.hpp"
#include "broker/daemon/shared_settings.hpp"
#include "broker/engine/engine.hpp"
#include "broker/store/record_cache.hpp"
#include "broker/store/store_writer.hpp"
#include "core/net/loop.hpp"
#include "core/net/server.hpp"
#include "core/net/worker.hpp"
#include "core/protocol/decode_error.hpp"

namespace tutti::broker {

class BrokerDaemon {
 public:
  // The store must have been acquired. `shared` is null on SQLite.
  BrokerDaemon(BrokerConfig& config, std::unique_ptr<Store> store, SharedSettings* shared);

  // Runs until SIGTERM or SIGINT. If a write fails for good, throws StoreError without having sent anything
  // that depends on that write. That is Deposed if another broker has taken over.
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

  std::string read_record(const std::string& kind, const std::string& key);
  void when_store_is_ready(net::Callback event);
  void step();
  std::vector<Record> take_shared_writes();
  void send_effects(Effects& effects);
  void refuse_waiting_requests();
  [[nodiscard]] web::LeaderStatus status() const;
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

  BrokerConfig& config_;
  SharedSettings* shared_;
  net::EventLoop loop_;
  StoreWriter writer_;
  RecordCache descriptions_;
  Engine engine_;
  std::deque<net::Callback> postponed_;  // events that came while the store was not ready
  std::size_t postponed_bytes_ = 0;      // of the agents' frames among them
  RequestQueue requests_;
  std::vector<std::pair<std::string, client::Reply>> own_replies_;  // by route; they go with the step's
  AgentRoutes agent_routes_;
  Instant agent_heard_at_ = net::wall_clock();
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

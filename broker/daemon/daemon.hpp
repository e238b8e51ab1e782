// The broker's process: connects the engine, which does no I/O, to a socket, a store and a timer. Requests
// that change the members or the configuration are handled here, and never reach the engine.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/daemon/config.hpp"
#include "broker/daemon/request_queue.hpp"
#include "broker/engine/engine.hpp"
#include "broker/web/status_server.hpp"
#include "core/net/loop.hpp"
#include "core/net/server.hpp"
#include "core/store/store.hpp"

namespace tutti::broker {

class BrokerDaemon {
 public:
  explicit BrokerDaemon(BrokerConfig config);

  // Runs until SIGTERM or SIGINT. If a write fails, throws StoreError without having sent anything that
  // depends on that write.
  void run();

 private:
  void receive(const net::IncomingMessage& message);
  void enqueue_request(const net::IncomingMessage& message);
  void serve(QueuedRequest queued);
  void step();
  void request_site_load();
  void reply(std::string_view route, const client::Reply& reply);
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
  // For each cluster, the connection on which its agent last sent a message.
  std::map<std::string, std::string> routes_;
  Instant next_warning_{};
  net::Timer wake_;
  net::Server server_;
  std::optional<web::StatusServer> status_server_;
};

}  // namespace tutti::broker

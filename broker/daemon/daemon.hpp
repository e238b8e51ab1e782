// Drives the engine with a socket, a store and a timer.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/daemon/config.hpp"
#include "broker/daemon/inbox.hpp"
#include "broker/engine/engine.hpp"
#include "broker/web/status_site.hpp"
#include "core/net/loop.hpp"
#include "core/net/server.hpp"
#include "core/store/store.hpp"

namespace tutti::broker {

class Daemon {
 public:
  explicit Daemon(Config config);

  // Until SIGTERM or SIGINT. Throws StoreError, having sent nothing that depends on the failed write.
  void run();

 private:
  void receive(const net::Incoming& message);
  void accept_request(const net::Incoming& message);
  void serve(Letter letter);
  void step();
  void ask_for_load();
  void reply(std::string_view route, const client::Reply& reply);
  bool admits(std::string_view key);
  // Of what peers can cause at will, a line every few seconds at most.
  void complain(std::string text);

  client::ReplyBody administer(const client::RequestBody& request, const std::string& administrator);
  client::ReplyBody reload();
  void admit(Members members);

  Config config_;
  net::EventLoop loop_;
  std::unique_ptr<Store> store_;
  Engine engine_;
  Inbox inbox_;
  std::map<std::string, std::string> routes_;  // by cluster: where its agent was last heard
  Instant next_complaint_{};
  net::Timer wake_;
  net::Server server_;
  std::optional<web::StatusSite> site_;
};

}  // namespace tutti::broker

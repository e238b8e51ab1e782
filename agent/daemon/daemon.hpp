// The agent's event loop. It feeds the ledger the broker's frames and the back end's events. After each step
// of the ledger it writes to the store first, and only then sends frames and gives the back end its commands.
#pragma once

#include <memory>
#include <thread>

#include "agent/backends/backend.hpp"
#include "agent/backends/stream/node_server.hpp"
#include "agent/daemon/broker_connection.hpp"
#include "agent/daemon/config.hpp"
#include "agent/daemon/state_lease.hpp"
#include "agent/ledger/ledger.hpp"
#include "agent/streams/stager.hpp"
#include "core/store/store.hpp"

namespace tutti::agent {

class AgentDaemon final : BackendListener {
 public:
  explicit AgentDaemon(AgentConfig config);

  // Runs until SIGTERM or SIGINT, after which parts go on running. Throws if the store fails.
  void run();

 private:
  void on_event(BackendEvent event) override;
  void on_site_view(SiteView view) override;
  void on_site_confirmed() override;
  void on_site_unreachable(std::string why) override;

  [[nodiscard]] StreamRelay::NodeHandler node_handler();
  [[nodiscard]] std::unique_ptr<ShepherdChannel> make_channel();
  void step();

  // Logs a warning, unless it repeats the last one within a minute.
  void warn_once_a_minute(const std::string& text);

  AgentConfig config_;
  net::EventLoop loop_;
  std::unique_ptr<StateLease> lease_;  // null on a local disk
  std::unique_ptr<Store> store_;
  Spool spool_;
  NodeServer node_server_{spool_, config_.ledger};
  StreamRelay relay_;
  std::unique_ptr<ShepherdChannel> channel_;
  Ledger ledger_;
  net::Timer step_timer_;
  Stager stager_;
  BrokerConnection broker_;
  std::unique_ptr<Backend> backend_;
  std::string last_warning_;
  Instant last_warning_at_{};
  std::jthread spool_cleaner_;
};

}  // namespace tutti::agent

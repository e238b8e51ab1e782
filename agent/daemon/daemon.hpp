// Drives a ledger: feeds it the broker's frames and the back end's news, then stores, sends and orders.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/daemon/config.hpp"
#include "agent/ledger/ledger.hpp"
#include "core/net/async_connection.hpp"
#include "core/store/store.hpp"

namespace tutti::agent {

class Daemon final : Listener {
 public:
  explicit Daemon(Config config);

  // Until SIGTERM or SIGINT. Parts go on running. Throws if the store fails.
  void run();

 private:
  void on_event(BackendEvent news) override;
  void on_site_view(SiteView view) override;
  void on_site_confirmed() override;
  void on_site_unreachable(std::string why) override;

  void receive(std::string_view bytes);
  void step();
  void redial();
  void expire_logs();

  // The same trouble is logged once a minute at most.
  void complain(const std::string& text);

  Config config_;
  net::EventLoop loop_;
  std::unique_ptr<Store> store_;
  Spool spool_;
  Ledger ledger_;
  net::Timer stepper_;
  net::Timer housekeeper_;
  net::AsyncConnection broker_;
  std::unique_ptr<Backend> backend_;
  bool refused_ = false;  // on the present connection
  std::string complaint_;
  Instant complained_{};
};

}  // namespace tutti::agent

// Serves the broker's status page, the JSON and SVG that the page fetches, /metrics and /healthz.
#pragma once

#include "broker/engine/engine.hpp"
#include "broker/web/http.hpp"
#include "broker/web/metrics.hpp"

namespace tutti::web {

class StatusServer {
 public:
  // `request_site_load` must ask the agents how busy their sites are with other work, and pass the answer to
  // set_load(). The server reads the engine directly, so the loop must not run between a change to the engine
  // and the storing of that change.
  StatusServer(net::EventLoop& loop, std::string_view address, const broker::Engine& engine,
               net::Callback request_site_load);

  void record(const broker::Measurement& measurement) { metrics_.record(measurement); }

  void set_load(std::vector<LoadView> load) { load_ = std::move(load); }

 private:
  Response answer(const RequestTarget& target);
  const std::vector<LoadView>& recent_load();

  const broker::Engine& engine_;
  net::Callback request_site_load_;
  std::vector<LoadView> load_;
  Instant load_requested_at_{};
  Metrics metrics_;
  HttpServer server_;
};

}  // namespace tutti::web

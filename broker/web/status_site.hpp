// The status page, the data behind it, /metrics and /healthz.
#pragma once

#include "broker/engine/engine.hpp"
#include "broker/web/http.hpp"
#include "broker/web/metrics.hpp"

namespace tutti::web {

class StatusSite {
 public:
  // The loop must not run between a change to the engine and the storing of its effects.
  StatusSite(net::EventLoop& loop, std::string_view address, const broker::Engine& engine);

  void record(const broker::Measurement& measurement) { metrics_.record(measurement); }

 private:
  [[nodiscard]] Response answer(const Target& target) const;

  const broker::Engine& engine_;
  Metrics metrics_;
  HttpServer server_;
};

}  // namespace tutti::web

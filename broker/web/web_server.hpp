// Everything on the broker's [web] address: the API, the status page, /metrics and /healthz. It runs on
// threads of its own, and reaches the broker only through requests.
#pragma once

#include <atomic>
#include <functional>

#include "broker/api/api.hpp"
#include "broker/http/server.hpp"
#include "broker/web/metrics.hpp"
#include "broker/web/status_page.hpp"

namespace tutti::web {

struct WebSettings {
  stream::HostAndPort address{"127.0.0.1", 7471};
  http::ServerSettings server;
  auth::AuthSettings auth;
  bool requires_sign_in = false;  // for the status page
};

using OnStatus = std::function<void(LeaderStatus)>;

// Any thread may call these. The status is given on the broker's thread, even while that waits for its store.
struct LeaderAccess {
  api::PostRequest post;
  std::function<void(OnStatus)> ask_status;
  std::function<bool()> has_lease;
};

class WebServer {
 public:
  // Throws std::system_error if it cannot listen.
  WebServer(const WebSettings& settings, const Members& members, const TokenTable& tokens,
            LeaderAccess leader, broker::StreamServer& streams);

  // The address stays as it was.
  void reload(const WebSettings& settings, const Members& members, const TokenTable& tokens);
  void record(const broker::Measurement& measurement) { metrics_.record(measurement); }
  void record_write(Span taken) { metrics_.record_write(taken); }

 private:
  void serve(http::Exchange& exchange);
  http::Response probe(const http::Exchange& exchange) const;

  LeaderAccess leader_;
  std::atomic<bool> requires_sign_in_;
  auth::Authenticator authenticator_;
  api::Api api_;
  StatusPage page_;
  Metrics metrics_;
  Throttle probes_;
  http::Server server_;
};

}  // namespace tutti::web

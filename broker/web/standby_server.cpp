#include "broker/web/standby_server.hpp"

#include <fmt/core.h>

#include "broker/web/metrics.hpp"

namespace tutti::web {

// The health check fails, so that a load balancer follows the leader.
http::Response standby_response(const http::Request& request, const StandbyStatus& status) {
  if (request.path == "/healthz") return {.status = 503, .body = "standby\n"};
  if (request.path == "/metrics")
    return {.type = metrics_type, .body = role_metrics(false, status.store_is_up, status.leader_url)};
  if (status.leader_web_url.empty() || !request.path.starts_with('/'))
    return http::try_later(503, status.text).with("leader", std::optional<std::string>{}).response();
  const std::string location = fmt::format("{}{}{}{}", status.leader_web_url, request.path,
                                           request.encoded_query.empty() ? "" : "?", request.encoded_query);
  return http::Problem(307, "this broker is a standby; the leader is at " + status.leader_web_url,
                       {{"Location", location}})
      .with("leader", status.leader_web_url)
      .response();
}

StandbyServer::StandbyServer(const stream::HostAndPort& address, const http::ServerSettings& settings,
                             std::string text)
    : status_{.text = std::move(text)}, server_(address, settings, [this](http::Exchange& exchange) {
        exchange.respond(standby_response(exchange.request(), status()));
      }) {}

void StandbyServer::set(StandbyStatus status) {
  const std::scoped_lock lock(mutex_);
  status_ = std::move(status);
}

StandbyStatus StandbyServer::status() {
  const std::scoped_lock lock(mutex_);
  return status_;
}

}  // namespace tutti::web

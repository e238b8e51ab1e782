#include "broker/web/web_server.hpp"

#include <future>
#include <memory>

#include "broker/web/standby_server.hpp"

namespace tutti::web {

WebServer::WebServer(const WebSettings& settings, const Members& members, const TokenTable& tokens,
                     LeaderAccess leader, broker::StreamServer& streams)
    : leader_(std::move(leader)),
      requires_sign_in_(settings.requires_sign_in),
      authenticator_(settings.auth, members, tokens),
      api_(leader_.post, streams, authenticator_),
      page_(leader_.post),
      server_(settings.address, settings.server, [this](http::Exchange& exchange) { serve(exchange); }) {}

void WebServer::reload(const WebSettings& settings, const Members& members, const TokenTable& tokens) {
  requires_sign_in_ = settings.requires_sign_in;
  authenticator_.reload(settings.auth, members, tokens);
  server_.reload(settings.server);
}

void WebServer::serve(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  if (!leader_.has_lease())
    return exchange.respond(standby_response(request, {.text = "this broker is waiting for its database"}));
  if (request.path == "/v1" || request.path.starts_with("/v1/")) return api_.serve(exchange);
  if (!request.only_reads())
    throw http::Problem(405, "only routes under /v1 change anything", {{"Allow", "GET, HEAD"}});
  if (const auto file = page_file(request.path)) return exchange.respond(*file);

  api::with_http_statuses([&] {
    if (request.path == "/healthz" || request.path == "/metrics")
      return exchange.respond(probes_.run(exchange.stop_token(), [&] { return probe(exchange); }));
    if (!StatusPage::has_data_at(request.path)) throw http::Problem(404, "there is no such page");
    std::optional<auth::Authenticator::Session> session;
    if (requires_sign_in_) session.emplace(authenticator_, exchange);
    exchange.respond(page_.data_for(exchange));
  });
}

// The health check asks the broker's thread too, since this one would answer even if that had stopped.
http::Response WebServer::probe(const http::Exchange& exchange) const {
  constexpr Millis pause{100};
  const auto promise = std::make_shared<std::promise<LeaderStatus>>();
  auto status = promise->get_future();
  leader_.ask_status([promise](LeaderStatus given) { promise->set_value(std::move(given)); });
  for (Millis left = Seconds{5}; status.wait_for(pause) != std::future_status::ready; left -= pause) {
    if (left <= pause || exchange.stop_token().stop_requested())
      throw http::try_later(503, "the broker has not answered in time");
  }
  if (exchange.request().path == "/healthz") return {.body = "ok\n"};
  return {.type = metrics_type, .body = metrics_.text(status.get())};
}

}  // namespace tutti::web

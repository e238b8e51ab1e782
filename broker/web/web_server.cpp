#include "broker/web/web_server.hpp"

namespace tutti::web {

WebServer::WebServer(const WebSettings& settings, const Members& members, const TokenTable& tokens,
                     api::PostRequest post, broker::StreamServer& streams)
    : post_(std::move(post)),
      requires_sign_in_(settings.requires_sign_in),
      authenticator_(settings.auth, members, tokens),
      api_(post_, streams, authenticator_),
      page_(post_),
      server_(settings.address, settings.server, [this](http::Exchange& exchange) { serve(exchange); }) {}

void WebServer::reload(const WebSettings& settings, const Members& members, const TokenTable& tokens) {
  requires_sign_in_ = settings.requires_sign_in;
  authenticator_.reload(settings.auth, members, tokens);
  server_.reload(settings.server);
}

void WebServer::serve(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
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
http::Response WebServer::probe(const http::Exchange& exchange) {
  api::LocalRequester broker(post_, "", exchange.stop_token(), Seconds{5});
  const auto counts = broker.ask<client::JobCounts>(client::CountJobs{}).counts;
  if (exchange.request().path == "/healthz") return {.body = "ok\n"};
  return {.type = "text/plain; version=0.0.4",
          .body = metrics_.text(counts, broker.ask<client::Clusters>(client::ListClusters{}).clusters)};
}

}  // namespace tutti::web

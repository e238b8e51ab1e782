#include "broker/api/api.hpp"

#include "core/formats/file.hpp"
#include "core/model/invariant.hpp"
#include "core/model/text.hpp"

namespace tutti::api {
namespace {

http::Problem problem_of(const client::Refusal& refusal) {
  if (refusal.kind == client::RefusalKind::busy) return http::try_later(503, refusal.text);
  if (refusal.kind == client::RefusalKind::invalid) return {400, refusal.text};
  if (refusal.cause == client::RefusalCause::not_found) return {404, refusal.text};
  return {refusal.cause == client::RefusalCause::forbidden ? 403U : 409U, refusal.text};
}

}  // namespace

void with_http_statuses(const std::function<void()>& action) try {
  action();
} catch (const InputError& error) {
  throw http::Problem(400, error.what());
} catch (const client::RequestRefused& refused) {
  throw problem_of(refused.refusal());
} catch (const stream::Refused& refused) {
  throw problem_of(refused.message());
} catch (const client::BrokerUnreachable& error) {
  throw http::try_later(503, error.what());
}

Api::Api(PostRequest post, broker::StreamServer& streams, auth::Authenticator& authenticator)
    : authenticator_(authenticator), services_{std::move(post), streams} {
  for (const auto& group :
       {submission_operations(), job_operations(), log_operations(), event_operations(), file_operations(),
        output_operations(), part_operations(), federation_operations(), member_operations()}) {
    for (const Operation& operation : group) operations_.emplace(operation.id, operation);
  }
  for (const Route& route : routes_.all())
    invariant(operations_.contains(route.operation) || route.operation == "getOpenApi",
              "every route of the API has its function");
}

void Api::serve(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  if (http::percent_decoded(request.path) == "/v1/openapi.json" && request.only_reads())
    return exchange.respond({.type = "application/json", .body = routes_.document()});

  auth::Authenticator::Session session(authenticator_, exchange);
  Call call(exchange, session, services_);
  const Route& route = routes_.find(request, call.arguments);
  if (session.identity().read_only && !route.changes_nothing)
    throw http::Problem(403, "this token is read-only");
  with_http_statuses([&] {
    route.read_query(request.query, call.arguments);
    if (!route.reads_own_body) route.read_body(call.read_body(2 * mebibyte), call.arguments);
    operations_.at(route.operation).run(call);
  });
}

}  // namespace tutti::api

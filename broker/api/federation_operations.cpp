// The operations that look at the clusters and the policy, and those of administrators that change them.
#include <fmt/ranges.h>

#include "broker/api/call.hpp"
#include "core/requests/federation_requests.hpp"

namespace tutti::api {
namespace {

void list_clusters(Call& call) {
  call.respond_with_page(call.broker.ask<client::Clusters>(client::ListClusters{}).clusters);
}

void list_bookings(Call& call) {
  auto answer = call.broker.ask<client::Bookings>(client::ListBookings{});
  http::Fields headers;
  if (!answer.unreachable.empty())
    headers.emplace_back("Tutti-Unreachable", fmt::format("{}", fmt::join(answer.unreachable, ", ")));
  call.respond_with_page(std::move(answer.bookings), std::move(headers));
}

void show_timeline(Call& call) {
  const report::Timeline timeline = read_timeline(call.broker, call.arguments, std::nullopt);
  call.respond(call.request().asks_for("image/svg+xml")
                   ? http::Response{.type = "image/svg+xml", .body = draw_svg(timeline)}
                   : http::json_response(timeline));
}

client::PolicyInUse policy_in_use(Call& call) {
  return call.broker.ask<client::PolicyInUse>(client::ShowPolicy{});
}

void request_change(Call& call, client::RequestBody request) {
  call.respond_with(call.broker.ask<client::Done>(std::move(request)));
}

const Arguments& with_hosts_as_operand(Arguments& arguments) {
  if (arguments.has("hosts"))
    arguments.operands.push_back(fmt::format("{}", fmt::join(arguments.texts("hosts"), ",")));
  return arguments;
}

}  // namespace

std::vector<Operation> federation_operations() {
  return {
      {"listClusters", list_clusters},
      {"listBookings", list_bookings},
      {"showTimeline", show_timeline},
      {"listQueues", [](Call& call) { call.respond_with_page(policy_in_use(call).queues); }},
      {"listBanks", [](Call& call) { call.respond_with_page(policy_in_use(call).banks); }},
      {"listUsage", [](Call& call) { call.respond_with_page(read_usage(call.broker, call.arguments)); }},
      {"drain", [](Call& call) { request_change(call, drain_of(with_hosts_as_operand(call.arguments))); }},
      {"resume", [](Call& call) { request_change(call, resume_of(with_hosts_as_operand(call.arguments))); }},
      {"reload", [](Call& call) { request_change(call, client::Reload{}); }},
      {"recover", [](Call& call) { request_change(call, client::Recover{call.arguments.has("force")}); }}};
}

}  // namespace tutti::api

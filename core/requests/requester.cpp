#include "core/requests/requester.hpp"

#include <limits>

namespace tutti::client {

ReplyBody Requester::exchange(RequestBody request) {
  std::vector<RequestBody> one;
  one.push_back(std::move(request));
  ReplyBody answer;
  exchange_all(std::move(one), [&](std::size_t, ReplyBody reply) { answer = std::move(reply); });
  return answer;
}

JobView Requester::await_end(JobId job) {
  JobView seen = show(job);
  while (!is_final(seen.state)) seen = ask<Jobs>(Show{.job = job, .await_end = true}).jobs.at(0);
  return seen;
}

std::int64_t Requester::newest_event() {
  return ask<Events>(ReadEvents{.after = std::numeric_limits<std::int64_t>::max()}).cursor;
}

bool is_not_leader(const ReplyBody& reply) {
  const auto* refusal = std::get_if<Refusal>(&reply);
  return refusal != nullptr && refusal->cause == RefusalCause::not_leader;
}

bool is_busy(const ReplyBody& reply) {
  const auto* refusal = std::get_if<Refusal>(&reply);
  return refusal != nullptr && refusal->kind == RefusalKind::busy;
}

}  // namespace tutti::client

#include "broker/api/local_requester.hpp"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "core/protocol/wire.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::api {
namespace {

constexpr std::size_t most_in_flight = 256;
constexpr Seconds patience_with_busy{5};
constexpr Millis pause_after_busy{50};

// It outlives a thread that has given up waiting.
struct PendingReplies {
  std::mutex mutex;
  std::condition_variable_any arrived;
  std::vector<client::ReplyBody> replies;
  std::size_t awaited = 0;
};

}  // namespace

void LocalRequester::exchange_all(std::vector<client::RequestBody> requests, const OnReply& on_reply) {
  for (std::size_t answered = 0; answered < requests.size();) {
    std::vector<std::string> some;
    for (std::size_t index = answered; index < std::min(answered + most_in_flight, requests.size()); ++index)
      some.push_back(wire::encode(
          client::Request{.ticket = Ticket{1}, .body = std::move(requests[index]), .finds_leader = true}));
    for (client::ReplyBody& reply : exchange_together(some)) on_reply(answered++, std::move(reply));
  }
}

// Sends every request whose reply is "busy", which is how they all begin, until there is none.
std::vector<client::ReplyBody> LocalRequester::exchange_together(const std::vector<std::string>& requests) {
  const auto pending = std::make_shared<PendingReplies>();
  pending->replies.resize(requests.size(), client::Refusal{client::RefusalKind::busy});
  const auto give_up = std::chrono::steady_clock::now() + patience_with_busy;
  do {
    std::unique_lock lock(pending->mutex);
    for (std::size_t index = 0; index < requests.size(); ++index) {
      if (!client::is_busy(pending->replies[index])) continue;
      ++pending->awaited;
      post_(key_, requests[index], [pending, index](client::ReplyBody reply) {
        std::unique_lock arriving(pending->mutex);
        pending->replies[index] = std::move(reply);
        const bool is_last = --pending->awaited == 0;
        arriving.unlock();
        if (is_last) pending->arrived.notify_one();
      });
    }
    if (!pending->arrived.wait_for(lock, stop_, timeout_, [&] { return pending->awaited == 0; }))
      throw client::BrokerUnreachable("the broker has not answered in time");
  } while (std::ranges::any_of(pending->replies, client::is_busy) &&
           std::ranges::none_of(pending->replies, client::is_not_leader) &&
           std::chrono::steady_clock::now() < give_up && stream::pause_for(pause_after_busy, stop_));
  return std::move(pending->replies);
}

}  // namespace tutti::api

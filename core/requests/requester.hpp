// Asks a broker on a user's behalf. The command line does that over a connection, and the HTTP API from
// within the broker's process. Everything else in this folder serves both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/protocol/client.hpp"
#include "core/requests/errors.hpp"

namespace tutti::client {

// Returns the reply as the type that the caller expects. Throws RequestRefused if the reply is a refusal.
template <class Expected>
Expected expect(ReplyBody body) {
  if (const auto* refusal = std::get_if<Refusal>(&body)) throw RequestRefused(*refusal);
  return std::get<Expected>(std::move(body));
}

// Every call blocks, and may throw a ClientError. One thread at a time may use the object.
class Requester {
 public:
  using OnReply = std::function<void(std::size_t index, ReplyBody reply)>;

  Requester() = default;
  Requester(Requester&&) = default;
  virtual ~Requester() = default;

  // Like exchange() for each request, but keeps many requests in flight at once. Calls `on_reply` in the
  // order of the requests.
  virtual void exchange_all(std::vector<RequestBody> requests, const OnReply& on_reply) = 0;

  // Passes on something that the user should know, and that is no failure.
  virtual void notify(std::string_view notice) = 0;

  // Whether any request has been sent again because no answer came. The earlier try may have been carried
  // out, whatever becomes of the later one.
  [[nodiscard]] virtual bool has_repeated_unanswered() const { return false; }

  // Sends one request and returns its reply, which may be a Refusal. A request that is refused as `busy` is
  // repeated, and that refusal is returned only if the broker stays busy until the timeout.
  ReplyBody exchange(RequestBody request);

  // Like exchange(), but throws RequestRefused for a refusal.
  template <class Expected>
  Expected ask(RequestBody request) {
    return expect<Expected>(exchange(std::move(request)));
  }

  JobView show(JobId job) { return std::move(ask<Jobs>(Show{job}).jobs.at(0)); }

  // Waits until the job has ended, however long that takes.
  JobView await_end(JobId job);

  // The cursor of the broker's newest event.
  std::int64_t newest_event();
};

bool is_busy(const ReplyBody& reply);
bool is_not_leader(const ReplyBody& reply);

}  // namespace tutti::client

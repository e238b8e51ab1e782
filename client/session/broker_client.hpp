// A user's connection to the broker, for the `tutti` command and for any other program. The client repeats
// each request until it is answered, so a caller does not notice a broker that restarts.
//
//   client::BrokerClient broker("users/alice.toml");
//   const JobId id = broker.ask<client::Accepted>(client::Submit{job, "a key of your choice"}).job;
//   const JobView ended = broker.await_end(id);
//
// The client reads no environment variable and prints nothing.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "client/session/errors.hpp"
#include "client/session/settings.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/protocol/client.hpp"

namespace tutti::client {

// Returns the reply as the type that the caller expects. Throws RequestRefused if the reply is a refusal.
template <class Expected>
Expected expect(ReplyBody body) {
  if (const auto* refusal = std::get_if<Refusal>(&body)) throw RequestRefused(*refusal);
  return std::get<Expected>(std::move(body));
}

// Every call blocks, and one thread at a time may use the object. Any call may throw KeyNotEnrolled or
// BrokerUnreachable, or RequestRefused if the broker cannot decode what was sent.
class BrokerClient {
 public:
  // Neither constructor waits for the broker. Both throw InputError if the settings are not valid.
  explicit BrokerClient(ClientSettings settings);
  explicit BrokerClient(const std::filesystem::path& user_file);

  // Sends one request and returns its reply, which may be a Refusal. A request that is refused as `busy` is
  // repeated, and that refusal is returned only if the broker stays busy until the timeout.
  ReplyBody exchange(RequestBody request);

  // Like exchange(), but throws RequestRefused for a refusal.
  template <class Expected>
  Expected ask(RequestBody request) {
    return expect<Expected>(exchange(std::move(request)));
  }

  // Like exchange() for each request, but keeps many requests in flight at once. Calls `on_reply` in the
  // order of the requests.
  using OnReply = std::function<void(std::size_t index, ReplyBody reply)>;
  void exchange_all(std::vector<RequestBody> requests, const OnReply& on_reply);

  JobView show(JobId job) { return ask<Jobs>(Show{job}).jobs.at(0); }

  // Waits until the job has ended, however long that takes.
  JobView await_end(JobId job);

  // The cursor of the broker's newest event.
  std::int64_t newest_event();

  // From now on, a call throws Interrupted soon after `condition` becomes true. An empty function undoes
  // this.
  void interrupt_when(std::function<bool()> condition) { is_interrupted_ = std::move(condition); }

  // Whether any request has been sent again because no answer came. The earlier try may have been carried
  // out, whatever becomes of the later one.
  [[nodiscard]] bool has_repeated_unanswered() const { return has_repeated_unanswered_; }

 private:
  struct SentRequest {
    std::string bytes;
    std::optional<ReplyBody> reply;
  };
  using InFlight = std::map<Ticket, SentRequest>;

  void await_oldest(InFlight& in_flight, Millis allowed);
  net::ReceiveResult receive(std::chrono::steady_clock::time_point until);
  void resend(InFlight& in_flight, bool reconnect);
  [[nodiscard]] BrokerUnreachable unreachable_error(int disconnects) const;

  ClientSettings settings_;
  std::optional<net::BlockingConnection> connection_;
  std::optional<net::ProxyFailure> proxy_failure_;  // of the connection before this one
  Ticket last_ticket_{};
  std::function<bool()> is_interrupted_;
  bool has_repeated_unanswered_ = false;
};

}  // namespace tutti::client

// A user's connection to the broker, for the `tutti` command and for any other program. The client repeats
// each request until it is answered, so a caller does not notice a broker that restarts or is replaced.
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
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "client/session/settings.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/protocol/client.hpp"
#include "core/requests/requester.hpp"

namespace tutti::client {

// Any call may throw KeyNotEnrolled or BrokerUnreachable, or RequestRefused if the broker cannot decode what
// was sent.
class BrokerClient : public Requester {
 public:
  // Neither constructor waits for the broker. Both throw InputError if the settings are not valid.
  explicit BrokerClient(ClientSettings settings);
  explicit BrokerClient(const std::filesystem::path& user_file);

  void exchange_all(std::vector<RequestBody> requests, const OnReply& on_reply) override;
  void notify(std::string_view notice) override { settings_.on_notice(notice); }
  [[nodiscard]] bool has_repeated_unanswered() const override { return has_repeated_unanswered_; }

  // From now on, a call throws Interrupted soon after `condition` becomes true. An empty function undoes
  // this.
  void interrupt_when(std::function<bool()> condition) { is_interrupted_ = std::move(condition); }

 private:
  struct SentRequest {
    std::string bytes;
    std::optional<ReplyBody> reply;
  };
  using InFlight = std::map<Ticket, SentRequest>;

  void connect(std::chrono::steady_clock::time_point deadline);
  void await_oldest(InFlight& in_flight, Millis allowed);
  void pause_after_disconnect(int disconnects);
  net::ReceiveResult receive(std::chrono::steady_clock::time_point until);
  void resend(InFlight& in_flight, bool has_reconnected);
  [[nodiscard]] BrokerUnreachable unreachable_error(int disconnects) const;

  ClientSettings settings_;
  bool has_standbys_;  // so each connection begins with a search for the leader
  std::unique_ptr<net::BlockingConnection> connection_;
  std::optional<net::ProxyFailure> proxy_failure_;  // of the connection before this one
  Ticket last_ticket_{};
  std::function<bool()> is_interrupted_;
  bool has_repeated_unanswered_ = false;
};

}  // namespace tutti::client

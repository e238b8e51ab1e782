// A command's conversation with the broker. Requests are repeated until answered, so that a broker may
// restart under them.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/command/command.hpp"
#include "core/net/blocking_connection.hpp"
#include "core/protocol/client.hpp"

namespace tutti::cli {

// The file that --config or TUTTI_CONFIG names, or else the usual one.
std::filesystem::path user_config(const Arguments& arguments);

Failure failure_of(const client::Refusal& refusal);

// Throws Failure for a refusal.
template <class Reply>
Reply expect(client::ReplyBody body) {
  if (const auto* refusal = std::get_if<client::Refusal>(&body)) throw failure_of(*refusal);
  return std::get<Reply>(std::move(body));
}

class Session {
 public:
  explicit Session(const Arguments& arguments);
  explicit Session(const std::filesystem::path& config);

  // All throw Failure if no broker answers in time.
  template <class Reply>
  Reply ask(client::RequestBody request) {
    return expect<Reply>(exchange(std::move(request)));
  }
  client::ReplyBody exchange(client::RequestBody request);

  // Sends ahead without waiting, and hands over the replies in the requests' order.
  using OnReply = std::function<void(std::size_t index, client::ReplyBody reply)>;
  void exchange_all(std::vector<client::RequestBody> requests, const OnReply& on_reply);

  JobView show(JobId job) { return ask<client::Jobs>(client::Show{job}).jobs.at(0); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Pending {
    std::string bytes;
    std::optional<client::ReplyBody> reply;
  };
  using Flight = std::map<Ticket, Pending>;

  void await_first(Flight& flight, Millis allowed);
  void resend(Flight& flight, bool redial);
  [[nodiscard]] Failure silence(int cuts) const;

  std::filesystem::path config_;
  net::BrokerEndpoint dial_;
  Millis timeout_;
  std::optional<net::BlockingConnection> client_;
  Ticket last_ticket_{};
};

}  // namespace tutti::cli

#include "client/session/broker_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "client/session/leader_search.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::client {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr std::size_t max_in_flight = 256;
constexpr std::size_t max_bytes_in_flight = std::size_t{8} << 20;  // well below what the broker will buffer
constexpr Millis interrupt_check{100};
constexpr Millis retry_pause{50};
constexpr Millis resend_after = longest_poll + Seconds{2};  // a reply may have been dropped

bool is_long_poll(const RequestBody& request) {
  const auto* show = std::get_if<Show>(&request);
  const auto* events = std::get_if<ReadEvents>(&request);
  return (show && show->await_end) || (events && events->await_one);
}

bool is_put_off(const std::optional<ReplyBody>& reply) { return reply && is_busy(*reply); }

}  // namespace

BrokerClient::BrokerClient(ClientSettings settings)
    : settings_(std::move(settings)), has_standbys_(!settings_.broker.other_urls.empty()) {
  if (!has_standbys_) connect({});
}

BrokerClient::BrokerClient(const std::filesystem::path& user_file)
    : BrokerClient(read_client_settings(user_file)) {}

void BrokerClient::exchange_all(std::vector<RequestBody> requests, const OnReply& on_reply) {
  const auto allowed =
      std::ranges::any_of(requests, is_long_poll) ? settings_.timeout + longest_poll : settings_.timeout;
  if (!connection_ && !requests.empty()) connect(SteadyClock::now() + settings_.timeout);
  InFlight in_flight;
  std::size_t bytes_in_flight = 0;
  std::size_t sent = 0;
  for (std::size_t answered = 0; answered < requests.size(); ++answered) {
    for (;
         sent < requests.size() && in_flight.size() < max_in_flight && bytes_in_flight < max_bytes_in_flight;
         ++sent) {
      last_ticket_ = successor(last_ticket_);
      auto& bytes = in_flight[last_ticket_].bytes = wire::encode(
          Request{.ticket = last_ticket_, .body = std::move(requests[sent]), .finds_leader = true});
      bytes_in_flight += bytes.size();
      connection_->send(bytes);
    }
    await_oldest(in_flight, allowed);
    auto oldest = std::move(in_flight.extract(in_flight.begin()).mapped());
    bytes_in_flight -= oldest.bytes.size();
    on_reply(answered, *std::move(oldest.reply));
  }
}

void BrokerClient::connect(SteadyClock::time_point deadline) {
  connection_ = has_standbys_ ? nullptr : std::make_unique<net::BlockingConnection>(settings_.broker);
  for (LeaderSearch search(settings_); !connection_;) {
    if (is_interrupted_ && is_interrupted_()) throw Interrupted();
    if (auto leader = search.poll()) connection_ = std::move(leader->connection);
    if (!connection_ && SteadyClock::now() >= deadline) throw search.failure();
  }
}

// Waits until the oldest request in flight has a reply, and keeps the replies to later requests as they come.
// If the broker stays busy until the deadline, the `busy` refusal is the reply.
void BrokerClient::await_oldest(InFlight& in_flight, Millis allowed) {
  auto& oldest = in_flight.begin()->second.reply;
  std::optional<ReplyBody> last_refusal;
  const auto deadline = SteadyClock::now() + allowed;
  auto resend_at = SteadyClock::now() + (is_put_off(oldest) ? retry_pause : resend_after);
  int disconnects = 0;
  while (!oldest || is_put_off(oldest)) {
    const auto received = receive(std::min(deadline, resend_at));
    if (received.kind == net::ReceiveResult::Kind::message) {
      proxy_failure_.reset();
      auto reply = wire::decode_reply(received.bytes);
      if (reply.ticket == Ticket{}) throw RequestRefused(std::get<Refusal>(reply.body));
      if (const auto asked = in_flight.find(reply.ticket); asked != in_flight.end())
        asked->second.reply = std::move(reply.body);
      if (is_put_off(oldest)) resend_at = std::min(resend_at, SteadyClock::now() + retry_pause);
    } else if (SteadyClock::now() >= deadline) {
      if (!oldest) oldest = last_refusal;
      if (oldest && !is_not_leader(*oldest)) return;
      throw unreachable_error(disconnects);
    } else if (received.kind == net::ReceiveResult::Kind::disconnected || SteadyClock::now() >= resend_at) {
      const bool disconnected = received.kind == net::ReceiveResult::Kind::disconnected;
      if (disconnected) pause_after_disconnect(++disconnects);
      last_refusal = oldest;
      const bool has_met_standby = oldest && is_not_leader(*oldest);
      has_standbys_ |= has_met_standby;
      const bool reconnects = disconnected || !oldest || has_met_standby;
      if (reconnects) connect(deadline);
      resend(in_flight, reconnects);
      resend_at = SteadyClock::now() + resend_after;
    }
  }
}

void BrokerClient::pause_after_disconnect(int disconnects) {
  proxy_failure_ = connection_->proxy_failure();
  if (proxy_failure_ && proxy_failure_->refused) throw unreachable_error(disconnects);
  std::this_thread::sleep_for(retry_pause);
}

// May return before `until`, with nothing.
net::ReceiveResult BrokerClient::receive(SteadyClock::time_point until) {
  if (is_interrupted_ && is_interrupted_()) throw Interrupted();
  const auto timeout = std::chrono::ceil<Millis>(until - SteadyClock::now());
  auto received = connection_->receive(is_interrupted_ ? std::min(timeout, interrupt_check) : timeout);
  if (received.kind != net::ReceiveResult::Kind::key_refused) return received;
  throw key_not_enrolled(settings_.broker);
}

// Repeats the requests that were refused as busy and, on a new connection, the unanswered ones too. Whatever
// the old connection had queued is gone, so the requests still arrive in order.
void BrokerClient::resend(InFlight& in_flight, bool has_reconnected) {
  for (auto& [ticket, request] : in_flight) {
    if (request.reply ? !is_put_off(request.reply) : !has_reconnected) continue;
    has_repeated_unanswered_ |= !request.reply;
    request.reply.reset();
    connection_->send(request.bytes);
  }
}

// A broker that stops closes a connection once, while a broker with another key closes every connection.
BrokerUnreachable BrokerClient::unreachable_error(int disconnects) const {
  if (const auto failure = proxy_failure_ ? proxy_failure_ : connection_->proxy_failure())
    return BrokerUnreachable(failure->text());
  return BrokerUnreachable(
      fmt::format("no broker answered at {}{} within {:g} s; {}", settings_.broker.address(),
                  settings_.origin.empty() ? "" : fmt::format(" (from {})", settings_.origin),
                  std::chrono::duration<double>(settings_.timeout).count(),
                  disconnects > 2 ? "every connection was cut, so check broker-key and any load balancer"
                                  : "is tutti-broker running there?"));
}

}  // namespace tutti::client

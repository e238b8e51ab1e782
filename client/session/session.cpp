#include "client/session/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "core/formats/quantities.hpp"
#include "core/formats/toml.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::cli {
namespace {

using client::Refusal;

constexpr std::size_t most_in_flight = 256;
constexpr Millis retry_pause{50};
constexpr Millis resend_after = client::longest_poll + Seconds{2};  // a reply may have been dropped

net::BrokerEndpoint read_user_file(const std::filesystem::path& path) {
  const auto file = read_toml_file(path);
  if (file.find("source") || file.find("listen"))
    file.fail("this is a daemon's file; a command needs a user's, from users/");
  allow_keys(file, {"broker", "broker-key", "key-file"});
  return net::read_broker_endpoint(file);
}

Millis answer_timeout() {
  const auto text = environment("TUTTI_TIMEOUT");
  try {
    return text.empty() ? Seconds{10}
                        : std::chrono::ceil<Millis>(parse_fine_duration(text, BareNumber::seconds));
  } catch (const InputError& error) {
    throw InputError(fmt::format("TUTTI_TIMEOUT: {}", error.what()));
  }
}

bool is_held_back(const client::RequestBody& request) {
  const auto* show = std::get_if<client::Show>(&request);
  const auto* events = std::get_if<client::ReadEvents>(&request);
  return (show && show->await_end) || (events && events->await_one);
}

bool is_busy(const std::optional<client::ReplyBody>& reply) {
  const auto* refusal = reply ? std::get_if<Refusal>(&*reply) : nullptr;
  return refusal && refusal->kind == client::RefusalKind::busy;
}

}  // namespace

std::filesystem::path user_config(const Arguments& arguments) {
  if (arguments.has("config")) return arguments.text("config");
  if (const auto named = environment("TUTTI_CONFIG"); !named.empty()) return named;
  const auto usual = std::filesystem::path(environment("HOME")) / ".config/tutti/config.toml";
  if (exists(usual)) return usual;
  throw InputError(fmt::format(
      "there is no {}; set TUTTI_CONFIG to the file that `tutti init` or `tutti join` wrote for you",
      usual.string()));
}

Failure failure_of(const Refusal& refusal) {
  return {refusal.kind == client::RefusalKind::invalid ? ExitStatus::bad_input : ExitStatus::refused,
          refusal.text};
}

Session::Session(const Arguments& arguments) : Session(user_config(arguments)) {}

Session::Session(const std::filesystem::path& config)
    : config_(config),
      dial_(read_user_file(config)),
      timeout_(answer_timeout()),
      client_(std::in_place, dial_) {}

client::ReplyBody Session::exchange(client::RequestBody request) {
  client::ReplyBody answer;
  exchange_all({std::move(request)},
               [&](std::size_t, client::ReplyBody reply) { answer = std::move(reply); });
  return answer;
}

void Session::exchange_all(std::vector<client::RequestBody> requests, const OnReply& on_reply) {
  const auto allowed =
      std::ranges::any_of(requests, is_held_back) ? timeout_ + client::longest_poll : timeout_;
  Flight flight;
  std::size_t sent = 0;
  for (std::size_t answered = 0; answered < requests.size(); ++answered) {
    for (; sent < requests.size() && flight.size() < most_in_flight; ++sent) {
      last_ticket_ = successor(last_ticket_);
      auto& bytes = flight[last_ticket_].bytes =
          wire::encode(client::Request{last_ticket_, std::move(requests[sent])});
      client_->send(bytes);
    }
    await_first(flight, allowed);
    on_reply(answered, std::move(*flight.extract(flight.begin()).mapped().reply));
  }
}

// If the broker stays busy throughout, that refusal is the reply.
void Session::await_first(Flight& flight, Millis allowed) {
  auto& first = flight.begin()->second.reply;
  std::optional<client::ReplyBody> last_refusal;
  const auto deadline = Clock::now() + allowed;
  auto resend_at = Clock::now() + (is_busy(first) ? retry_pause : resend_after);
  int cuts = 0;
  while (!first || is_busy(first)) {
    const auto received =
        client_->receive(std::chrono::ceil<Millis>(std::min(deadline, resend_at) - Clock::now()));
    if (received.kind == net::ReceiveResult::Kind::key_refused) {
      throw Failure(ExitStatus::refused, fmt::format("the broker at {} does not know your key; ask an "
                                                     "administrator to run `tutti enroll user NAME {}`",
                                                     dial_.url, dial_.keys.public_key));
    }
    if (received.kind == net::ReceiveResult::Kind::message) {
      auto reply = wire::decode_reply(received.bytes);
      if (reply.ticket == Ticket{}) throw failure_of(std::get<Refusal>(reply.body));
      if (const auto asked = flight.find(reply.ticket); asked != flight.end())
        asked->second.reply = std::move(reply.body);
      if (is_busy(first)) resend_at = std::min(resend_at, Clock::now() + retry_pause);
    } else if (Clock::now() >= deadline) {
      if (!first) first = last_refusal;
      if (first) return;
      throw silence(cuts);
    } else if (received.kind == net::ReceiveResult::Kind::disconnected || Clock::now() >= resend_at) {
      const bool was_cut = received.kind == net::ReceiveResult::Kind::disconnected;
      cuts += was_cut ? 1 : 0;
      if (was_cut) std::this_thread::sleep_for(retry_pause);
      last_refusal = first;
      resend(flight, was_cut || !first);
      resend_at = Clock::now() + resend_after;
    }
  }
}

// A new connection drops what the old one had queued, so that the requests still arrive in order.
void Session::resend(Flight& flight, bool redial) {
  if (redial) client_.emplace(dial_);
  for (auto& [ticket, pending] : flight) {
    if (pending.reply ? !is_busy(pending.reply) : !redial) continue;
    pending.reply.reset();
    client_->send(pending.bytes);
  }
}

// A broker that stops cuts a connection once. One with another key cuts every one.
Failure Session::silence(int cuts) const {
  return {ExitStatus::no_broker,
          fmt::format(
              "no broker answered at {} (from {}) within {:g} s; {}", dial_.url, config_.string(),
              std::chrono::duration<double>(timeout_).count(),
              cuts > 2 ? "every connection was cut, so check broker-key" : "is tutti-broker running there?")};
}

}  // namespace tutti::cli

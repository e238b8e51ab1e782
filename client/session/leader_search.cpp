#include "client/session/leader_search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "core/protocol/wire.hpp"
#include "core/requests/requester.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::client {
namespace {

// Each question has a new connection, since an address that follows the leader may lead elsewhere by then.
constexpr Millis pause_between_questions{200};
constexpr Seconds time_for_an_answer{5};
// A standby may not have heard of a new key yet.
constexpr Seconds time_to_hear_of_a_key{2};

// A cheap request that only the leader serves.
std::string question() {
  constexpr Ticket ticket{std::numeric_limits<std::int32_t>::max()};
  return wire::encode(Request{.ticket = ticket, .body = CountJobs{}, .finds_leader = true});
}

bool answers_as_leader(net::BlockingConnection& connection, Millis patience, const std::stop_token& stop) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!stop.stop_requested() && std::chrono::steady_clock::now() < deadline) {
    const net::ReceiveResult received = connection.receive(Millis{50});
    if (received.kind == net::ReceiveResult::Kind::message &&
        !is_not_leader(wire::decode_reply(received.bytes).body))
      return true;
  }
  return false;
}

}  // namespace

std::optional<LeaderSearch::Leader> LeaderSearch::poll() {
  const std::vector<std::string> urls = settings_.broker.urls();
  while (candidates_.size() < urls.size()) candidates_.push_back({{urls[candidates_.size()]}});
  std::vector<net::BlockingConnection*> connections;
  for (Candidate& candidate : candidates_) {
    if (SteadyClock::now() >= candidate.dial_at) dial(candidate);
    connections.push_back(candidate.connection.get());
  }
  net::BlockingConnection::await_any(connections, Millis{50});
  for (Candidate& candidate : candidates_) {
    if (turns_out_to_lead(candidate)) return Leader{candidate.url, std::move(candidate.connection)};
  }

  const bool all_refuse = std::ranges::all_of(
      candidates_, [](const Candidate& candidate) { return candidate.key_refused_since.has_value(); });
  for (const Candidate& candidate : candidates_) {
    const auto& since = candidate.key_refused_since;
    if (since && (all_refuse || SteadyClock::now() >= *since + time_to_hear_of_a_key))
      throw key_not_enrolled(settings_.broker.at(candidate.url));
  }
  return std::nullopt;
}

void LeaderSearch::dial(Candidate& candidate) const {
  candidate.connection = std::make_unique<net::BlockingConnection>(settings_.broker.at(candidate.url));
  candidate.connection->send(question());
  candidate.dial_at = SteadyClock::now() + time_for_an_answer;
}

bool LeaderSearch::turns_out_to_lead(Candidate& candidate) {
  using Kind = net::ReceiveResult::Kind;
  const net::ReceiveResult received = candidate.connection->receive(Millis{0});
  if (received.kind == Kind::timeout) return false;
  candidate.dial_at = std::min(candidate.dial_at, SteadyClock::now() + pause_between_questions);
  if (received.kind == Kind::key_refused && !candidate.key_refused_since)
    candidate.key_refused_since = SteadyClock::now();
  if (received.kind == Kind::disconnected) {
    const auto failure = candidate.connection->proxy_failure();
    candidate.answer = failure ? failure->text()
                       : ++candidate.disconnects > 2
                           ? "every connection was cut, so check broker-key and any load balancer"
                           : "";
  }
  if (received.kind != Kind::message) return false;

  const ReplyBody reply = wire::decode_reply(received.bytes).body;
  if (!is_not_leader(reply)) return true;
  candidate.key_refused_since.reset();
  candidate.disconnects = 0;
  candidate.answer = std::get<Refusal>(reply).text;
  settings_.broker.learn(std::get<Refusal>(reply).leader);
  return false;
}

BrokerUnreachable LeaderSearch::failure() const {
  std::vector<std::string> answers;
  answers.reserve(candidates_.size());
  for (const Candidate& candidate : candidates_)
    answers.push_back(
        fmt::format("{}: {}", candidate.url, candidate.answer.empty() ? "no answer" : candidate.answer));
  return BrokerUnreachable(fmt::format("no broker answered as the leader within {:g} s ({})",
                                       std::chrono::duration<double>(settings_.timeout).count(),
                                       fmt::join(answers, ". ")));
}

std::string find_leader(ClientSettings& settings, std::chrono::steady_clock::time_point deadline,
                        const std::stop_token& stop) {
  for (LeaderSearch search(settings); !stop.stop_requested();) {
    if (auto leader = search.poll()) return std::move(leader->url);
    if (std::chrono::steady_clock::now() >= deadline) throw search.failure();
  }
  throw Interrupted();
}

// Addresses do not tell brokers apart, since several may lead to one, and one may follow the leader. So it
// keeps a connection of its own. If that broker still leads, it answers there no later than on a new one.
std::jthread watch_leader(ClientSettings settings, std::string url, std::function<void()> on_replaced) {
  return std::jthread([settings = std::move(settings), url = std::move(url),
                       on_replaced = std::move(on_replaced)](const std::stop_token& stop) mutable {
    constexpr Seconds interval{3};
    settings.broker.learn(url);
    net::BlockingConnection watched(settings.broker.at(url));
    while (stream::pause_for(interval, stop)) {
      try {
        watched.send(question());
        if (answers_as_leader(watched, interval, stop)) continue;
        find_leader(settings, std::chrono::steady_clock::now() + interval, stop);
        watched.send(question());
        if (!answers_as_leader(watched, interval, stop) && !stop.stop_requested()) return on_replaced();
      } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): none leads, so it may yet go on
      }
    }
  });
}

KeyNotEnrolled key_not_enrolled(const net::BrokerEndpoint& broker) {
  return KeyNotEnrolled(fmt::format(
      "the broker at {} does not know your key; ask an administrator to run `tutti enroll user NAME {}`",
      broker.url, broker.keys.public_key));
}

}  // namespace tutti::client

#include "agent/ledger/broker_session.hpp"

#include <algorithm>
#include <utility>

namespace tutti::agent {
namespace {

constexpr Millis hello_interval{250};
constexpr int hellos_per_connection = 12;

template <class Message>
const Message* only(const peer::BrokerFrame& frame) {
  return frame.messages.size() == 1 ? std::get_if<Message>(&frame.messages.front()) : nullptr;
}

}  // namespace

std::vector<peer::ToAgent> BrokerSession::admit(peer::BrokerFrame frame, Instant now) {
  using Arrival = peer::Session<peer::ToBroker>::Arrival;
  if (const auto* welcome = only<peer::Welcome>(frame)) {
    if (session_ || welcome->nonce != nonce_) return {};
    session_.emplace(frame.session, now);
    broker_is_behind_ = welcome->behind;
    unanswered_hellos_ = 0;
    return std::move(frame.messages);
  }
  if (!session_ || frame.session != session_->id()) return {};
  const Arrival arrival =
      only<peer::Reset>(frame) != nullptr ? Arrival::gap : session_->admit(frame.number, now);
  if (arrival == Arrival::gap) break_session();
  if (arrival != Arrival::next) return {};

  std::vector<peer::ToAgent> admitted;
  for (peer::ToAgent& message : frame.messages) {
    if (!broker_is_behind_ || std::holds_alternative<peer::Relay>(message))
      admitted.push_back(std::move(message));
  }
  if (!broker_is_behind_) last_seen = frame.position;
  return admitted;
}

void BrokerSession::send(peer::ToBroker message, std::size_t payload) {
  if (session_) session_->send(std::move(message), payload);
}

void BrokerSession::flush(Instant now, LedgerEffects& effects) {
  if (session_ && heartbeat_ > Millis{0} &&
      now >= session_->last_heard() + peer::heartbeats_until_redial * heartbeat_) {
    effects.log.push_back({LogLine::Level::warning, {}, {}, "the broker is silent; connecting again"});
    effects.reconnect = true;
    break_session();
  }
  if (session_) {
    effects.frames = session_->flush(now, heartbeat_, {});
    effects.wake = std::min(effects.wake, session_->next_heartbeat(heartbeat_));
    return;
  }
  if (now >= next_hello_) {
    // ZeroMQ does not dial again after a refused handshake, as when this key is not yet enrolled.
    effects.reconnect |= ++unanswered_hellos_ % hellos_per_connection == 0;
    effects.frames.push_back({.sent = now, .messages = {peer::Hello{nonce_, last_seen, store_location_}}});
    next_hello_ = now + hello_interval;
  }
  effects.wake = std::min(effects.wake, next_hello_);
}

// The nonce changes, so that the broker opens a new session and no earlier Welcome is taken for its answer.
void BrokerSession::break_session() {
  session_.reset();
  ++nonce_;
  next_hello_ = {};
}

}  // namespace tutti::agent

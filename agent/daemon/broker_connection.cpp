#include "agent/daemon/broker_connection.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/protocol/wire.hpp"

namespace tutti::agent {

BrokerConnection::BrokerConnection(net::EventLoop& loop, net::BrokerEndpoint brokers, std::string cluster,
                                   Handlers handlers)
    : loop_(loop),
      brokers_(std::move(brokers)),
      cluster_(std::move(cluster)),
      handlers_(std::move(handlers)),
      last_leader_(brokers_.url),
      adjust_timer_(loop, [this] { adjust_connections(); }) {
  adjust_connections();
}

void BrokerConnection::send(const peer::AgentFrame& frame) {
  const std::string bytes = wire::encode(frame);
  for (auto& [url, connection] : connections_) {
    if (leader_.value_or(url) == url) connection.send(bytes);
  }
}

void BrokerConnection::receive(const std::string& url, std::string_view bytes) {
  if (leader_.value_or(url) != url) return;
  peer::BrokerFrame frame;
  try {
    frame = wire::decode_broker_frame(bytes);
  } catch (const DecodeError& error) {
    return handlers_.warn(fmt::format("cannot read what the broker sent: {}", error.what()));
  }
  const auto* reset = frame.messages.empty() ? nullptr : std::get_if<peer::Reset>(&frame.messages.front());
  if (reset != nullptr && reset->not_leader) {
    has_met_standby_ = true;
    brokers_.learn(reset->leader);
    set_leader(std::nullopt);
  } else if (!leader_) {
    set_leader(url);
  }
  handlers_.on_frame(std::move(frame));
}

void BrokerConnection::set_leader(std::optional<std::string> url) {
  leader_ = std::move(url);
  adjust_timer_.set_soon();
  if (!leader_) return;
  is_key_refused_ = has_met_standby_ = false;
  if (std::exchange(last_leader_, *leader_) != *leader_) handlers_.on_new_leader(*leader_);
}

void BrokerConnection::adjust_connections() {
  for (const std::string& url : brokers_.urls()) {
    if (leader_.value_or(url) != url) {
      connections_.erase(url);
    } else if (!connections_.contains(url)) {
      connections_.try_emplace(url, loop_, brokers_.at(url),
                               net::AsyncConnection::Handlers{
                                   .on_message = [this, url](std::string_view bytes) { receive(url, bytes); },
                                   .after_batch = handlers_.after_batch,
                                   .on_refusal =
                                       [this] {
                                         is_key_refused_ = true;
                                         handlers_.warn(why_no_leader());
                                       },
                                   .on_disconnect =
                                       [this, url] {
                                         if (leader_ == url) set_leader(std::nullopt);
                                       }});
    }
  }
}

void BrokerConnection::redial() {
  handlers_.warn(why_no_leader());
  leader_.reset();
  is_key_refused_ = has_met_standby_ = false;
  for (auto& [url, connection] : connections_) connection.reconnect();
  adjust_connections();
}

std::string BrokerConnection::why_no_leader() const {
  if (is_key_refused_) {
    return fmt::format("the broker does not know this agent's key; there, run: tutti enroll cluster {} {}",
                       cluster_, brokers_.keys.public_key);
  }
  if (has_met_standby_)
    return fmt::format("no broker at {} answers as the leader; see to the brokers and their database",
                       brokers_.address());
  for (const auto& [url, connection] : connections_) {
    if (const auto failure = connection.proxy_failure()) return failure->text();
  }
  return fmt::format(
      "no broker answers at {}; see that it runs there and that broker-key is its key, and that no other "
      "agent has this cluster's key, or ask `tutti doctor`",
      brokers_.address());
}

}  // namespace tutti::agent

// The agent's connection to the broker that leads. Until one has answered as the leader, and again once that
// one is gone, every frame goes to all of them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/net/async_connection.hpp"
#include "core/protocol/peer.hpp"

namespace tutti::agent {

class BrokerConnection {
 public:
  struct Handlers {
    std::function<void(peer::BrokerFrame)> on_frame;
    net::Callback after_batch;
    std::function<void(const std::string& url)> on_new_leader;
    std::function<void(const std::string& text)> warn;
  };

  BrokerConnection(net::EventLoop& loop, net::BrokerEndpoint brokers, std::string cluster, Handlers handlers);

  void send(const peer::AgentFrame& frame);

  // For when no leader has been heard for too long. It says why, drops every connection, and dials again.
  void redial();

 private:
  void receive(const std::string& url, std::string_view bytes);
  void set_leader(std::optional<std::string> url);
  void adjust_connections();
  [[nodiscard]] std::string why_no_leader() const;

  net::EventLoop& loop_;
  net::BrokerEndpoint brokers_;
  std::string cluster_;
  Handlers handlers_;
  std::optional<std::string> leader_;
  std::string last_leader_;
  // What brokers have answered since the last redial().
  bool is_key_refused_ = false;
  bool has_met_standby_ = false;
  net::Timer adjust_timer_;  // a connection cannot be closed from its own handler
  std::map<std::string, net::AsyncConnection> connections_;  // by URL
};

}  // namespace tutti::agent

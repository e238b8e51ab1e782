// Carries a ZeroMQ connection through a proxy. ZeroMQ knows no HTTP proxy, and does not say why a SOCKS proxy
// refused. So it dials a socket of this process, and a thread copies the bytes, which are encrypted already,
// to and from a connection that libcurl has opened. Only this folder includes this header.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "core/net/endpoint.hpp"
#include "core/process/files.hpp"

namespace tutti::net {

// It serves one connection at a time. Without a proxy it does nothing.
class ProxyTunnel {
 public:
  explicit ProxyTunnel(const BrokerEndpoint& broker);
  ProxyTunnel(const ProxyTunnel&) = delete;
  ~ProxyTunnel();

  // What ZeroMQ must dial to reach the broker.
  [[nodiscard]] const BrokerEndpoint& entrance() const { return entrance_; }

  // Nothing if the last try got through, or if there has been none.
  [[nodiscard]] std::optional<ProxyFailure> failure() const;

 private:
  void serve(int local);
  void set_failure(std::optional<ProxyFailure> failure);

  BrokerEndpoint broker_;
  BrokerEndpoint entrance_;
  Descriptor listener_;
  mutable std::mutex mutex_;  // guards `failure_`
  std::optional<ProxyFailure> failure_;
  std::jthread thread_;
};

}  // namespace tutti::net

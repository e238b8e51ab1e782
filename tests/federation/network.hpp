// Simulates two hosts with a cable between them, as network namespaces that vanish with the test.
#pragma once

#include <functional>
#include <thread>

#include "tests/federation/host.hpp"

namespace tutti::test {

// While this object exists, the current thread and the processes that it starts are on the near host.
class TwoHosts {
 public:
  static constexpr const char* near_address = "10.0.0.1";

  static bool possible() { return !Host::skip_reason(); }
  TwoHosts();

  void on_far_host(const std::function<void()>& action) const;
  void set_cable(bool plugged) const;

 private:
  Host far_;
  Host near_;
  Host::Visit here_{near_};
};

// Forwards each connection to the near host's address to the same port on that host's loopback, with a delay
// in both directions.
class SlowRelay {
 public:
  SlowRelay(int port, Millis delay);

 private:
  std::jthread thread_;
};

}  // namespace tutti::test

// Simulates hosts with cables between them, as network namespaces that vanish with the test.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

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

// Hosts on one switch, which share this host's disks. While this object exists, the current thread and what
// it starts are on the host `hub`.
class LocalNetwork {
 public:
  static constexpr const char* hub = "hub";

  explicit LocalNetwork(const std::vector<std::string>& names);

  [[nodiscard]] std::string address_of(const std::string& name) const;
  [[nodiscard]] Host::Visit visit(const std::string& name) const { return hosts_.at(name).visit(); }

  // Packets between the two vanish, and neither is told.
  void set_partitioned(const std::string& first, const std::string& second, bool is_partitioned) const;

 private:
  std::map<std::string, Host> hosts_;
  Host::Visit here_{hosts_[hub]};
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

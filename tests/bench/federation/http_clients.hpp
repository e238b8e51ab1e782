// Many clients of the HTTP API, each kind on one thread, so that they take little of the machine.
#pragma once

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "tests/federation/federation.hpp"

namespace tutti::test {

std::string token_of(TestFederation& federation);

// Opens that many connections, and calls `on_connected`. Then it submits each body, and throws unless every
// answer is 201.
void submit_all_over_http(const std::string& address, const std::string& token, bool with_tls,
                          const std::vector<std::string>& bodies, std::size_t connections,
                          const std::function<void()>& on_connected);

// Keeps event streams open, and reads all that they send.
class EventStreams {
 public:
  EventStreams(const std::string& address, const std::string& token, std::size_t count);

  [[nodiscard]] std::int64_t fewest_events() const;

 private:
  std::vector<Descriptor> sockets_;
  std::vector<std::atomic<std::int64_t>> events_;
  std::jthread reader_;
};

}  // namespace tutti::test

// Holds users' requests until the broker serves them. Each user's requests stay in order and users take
// turns, so a user who floods the broker delays nobody else.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>

#include "core/protocol/client.hpp"

namespace tutti::broker {

struct QueuedRequest {
  std::string key;    // the sender's public key
  std::string route;  // the connection that the reply goes to
  client::Request request;
  std::size_t bytes = 0;
};

class RequestQueue {
 public:
  // Both limits apply to each sender separately.
  static constexpr std::size_t max_requests = 4096;
  static constexpr std::size_t max_bytes = std::size_t{32} << 20;

  // Returns false, and drops the request, if its sender is already at a limit.
  [[nodiscard]] bool push(QueuedRequest queued);

  [[nodiscard]] bool empty() const { return senders_.empty(); }

  // Takes the oldest request of the next sender in turn. The queue must not be empty.
  QueuedRequest pop();

 private:
  struct Sender {
    std::deque<QueuedRequest> requests;
    std::size_t bytes = 0;
  };

  std::map<std::string, Sender> senders_;
  std::string last_served_;
};

}  // namespace tutti::broker

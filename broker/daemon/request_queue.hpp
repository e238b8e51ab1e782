// Users' requests, waiting their turn. Each user's stay in order, and users alternate, so that one who floods
// the broker delays only themselves.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>

#include "core/protocol/client.hpp"

namespace tutti::broker {

struct QueuedRequest {
  std::string key;
  std::string route;
  client::Request request;
  std::size_t bytes = 0;
};

class RequestQueue {
 public:
  static constexpr std::size_t max_requests = 4096;  // from one key
  static constexpr std::size_t max_bytes = std::size_t{32} << 20;

  // False if its sender has too much waiting already.
  [[nodiscard]] bool push(QueuedRequest queued);

  [[nodiscard]] bool empty() const { return senders_.empty(); }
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

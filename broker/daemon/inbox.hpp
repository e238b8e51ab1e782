// Users' requests, waiting their turn. Each user's stay in order, and users alternate, so that one who floods
// the broker delays only themselves.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>

#include "core/protocol/client.hpp"

namespace tutti::broker {

struct Letter {
  std::string key;
  std::string route;
  client::Request request;
  std::size_t bytes = 0;
};

class Inbox {
 public:
  static constexpr std::size_t most_letters = 4096;  // from one key
  static constexpr std::size_t most_bytes = std::size_t{32} << 20;

  // False if its sender has too much waiting already.
  [[nodiscard]] bool push(Letter letter);

  [[nodiscard]] bool empty() const { return senders_.empty(); }
  Letter pop();

 private:
  struct Sender {
    std::deque<Letter> letters;
    std::size_t bytes = 0;
  };

  std::map<std::string, Sender> senders_;
  std::string last_served_;
};

}  // namespace tutti::broker

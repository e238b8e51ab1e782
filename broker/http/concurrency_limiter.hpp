// Bounds how many things of one kind each of many clients has under way. Any thread may call this.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "core/model/time.hpp"

namespace tutti::http {

class ConcurrencyLimiter {
 public:
  // It counts until it is destroyed.
  using Slot = std::shared_ptr<void>;

  // Returns null if the client still has `most` after that long.
  Slot acquire(const std::string& client, std::size_t most, Millis patience, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any released_;
  std::map<std::string, std::size_t> counts_;
};

}  // namespace tutti::http

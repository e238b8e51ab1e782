// Bounds how often each of many clients may do something. Any thread may call this.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace tutti::http {

class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;

  // Counts one more for the client, unless that would pass the rate. A client that has been quiet may use two
  // seconds' worth at once.
  bool allows(const std::string& client, std::int64_t per_second, Clock::time_point now = Clock::now());

 private:
  std::mutex mutex_;
  std::map<std::string, Clock::time_point> paid_off_;  // when each client's count will have run down
  std::size_t size_to_prune_at_ = 0;
};

}  // namespace tutti::http

// Lets requests that anyone may make take at most a tenth of the time, by serving one at a time and pausing
// after each. Any thread may call this.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>

#include "broker/http/message.hpp"

namespace tutti::web {

class Throttle {
 public:
  // Calls are served in the order in which they came. Throws http::Problem if the wait would be long.
  http::Response run(const std::stop_token& stop, const std::function<http::Response()>& work);

 private:
  using Clock = std::chrono::steady_clock;
  class Turn;

  std::mutex mutex_;
  std::list<std::condition_variable_any> waiting_;  // the first has its turn
  Clock::time_point idle_until_;
};

}  // namespace tutti::web

// The open connections of a server. It cuts those whose time is up, and makes room when there are too many.
// Any thread may call this.
#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>

#include "core/model/time.hpp"

namespace tutti::http {

struct Connection {
  using Clock = std::chrono::steady_clock;

  explicit Connection(std::string address) : peer(std::move(address)) {}

  // Gives it that long from now, in place of the time that it had. It may be `forever`.
  void cut_after(Seconds time) { deadline = Clock::now() + std::min<Seconds>(time, std::chrono::years{100}); }

  const std::string peer;
  std::stop_source cut;
  std::atomic<Clock::time_point> deadline = Clock::time_point::max();
  std::atomic<bool> serves_user = false;  // whose request is under way, and so is never cut to make room
};

class ConnectionTable {
 public:
  using Entry = std::list<Connection>::iterator;

  // If there are then more than `most`, it cuts the oldest connection that serves no user, from the address
  // that has most of those. That may be the new one.
  Entry add(std::string peer, std::size_t most);
  void remove(Entry entry);
  void cut_overdue();

 private:
  std::mutex mutex_;
  std::list<Connection> open_;  // the oldest first
};

}  // namespace tutti::http

// A thread for work that would hold an event loop up for too long.
#pragma once

#include <functional>
#include <memory>

#include "core/net/loop.hpp"

namespace tutti::net {

class Worker {
 public:
  explicit Worker(EventLoop& loop);
  // Waits for the work that has begun, and drops the rest.
  ~Worker();

  // Calls `work` on the worker's thread, after any earlier work, and then `done` on the loop's thread.
  void run(Callback work, Callback done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti::net

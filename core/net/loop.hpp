// A daemon's one thread of control. It is Asio's, behind headers that are cheap to include.
#pragma once

#include <functional>
#include <memory>

#include "core/model/time.hpp"

namespace boost::asio {
class io_context;
}

namespace tutti::net {

using Callback = std::function<void()>;

// What a daemon gives its state machine, which reaches neither itself.
Instant wall_clock();
std::uint64_t fresh_seed();

class EventLoop {
 public:
  // From here on, SIGTERM and SIGINT end run(), and SIGPIPE and SIGXFSZ are ignored.
  EventLoop();
  ~EventLoop();

  // Until stop() or one of those signals. An exception from a callback leaves through here.
  void run();
  void stop();

  // Calls it once whatever is ready now has been handled. Any thread may ask.
  void post(Callback callback);
  void on_signal(int signal, Callback callback);

  [[nodiscard]] boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Calls back once, at a time on the wall clock, also if that clock is stepped. A callback may destroy its
// timer.
class Timer {
 public:
  Timer(EventLoop& loop, Callback callback);
  ~Timer();

  // Each replaces the time that was set before. `never` cancels.
  void set(Instant when);
  void set_after(Millis delay) { set(wall_clock() + delay); }

  // Calls back after whatever is ready now, and once however often it is asked: the way to step once a batch.
  void set_soon() { set(Instant{}); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls back whenever a descriptor, which it does not own, can be read. A callback may destroy its watch.
class ReadWatch {
 public:
  ReadWatch(EventLoop& loop, int descriptor, Callback callback);
  ~ReadWatch();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tutti::net

// The event loop that a daemon's one thread runs, with its timers and its watches on descriptors. These wrap
// Boost.Asio, whose own headers are slow to compile.
#pragma once

#include <functional>
#include <memory>

#include "core/model/time.hpp"

namespace boost::asio {
class io_context;
}

namespace tutti::net {

using Callback = std::function<void()>;

// The engine and the ledger read no clock and no random source. Their daemons pass them these values.
Instant wall_clock();
std::uint64_t fresh_seed();

class EventLoop {
 public:
  // Once a loop exists, SIGTERM and SIGINT end run(), and SIGPIPE and SIGXFSZ are ignored.
  EventLoop();
  ~EventLoop();

  // Runs until stop(), SIGTERM or SIGINT. An exception that a callback throws comes out of this call.
  void run();
  void stop();
  // For a loop that is never run: whether SIGTERM or SIGINT has come since it was made.
  [[nodiscard]] bool was_told_to_stop();

  // Calls `callback` on the loop's thread, after the events that are ready now. Any thread may call post().
  void post(Callback callback);
  void on_signal(int signal, Callback callback);

  [[nodiscard]] boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Calls back once at a time on the wall clock, even if that clock is stepped meanwhile. The callback may
// destroy the timer.
class Timer {
 public:
  Timer(EventLoop& loop, Callback callback);
  ~Timer();

  // Setting a time replaces the time that was set before. Setting `never` cancels the timer.
  void set(Instant when);
  void set_after(Millis delay) { set(wall_clock() + delay); }

  // Calls back after the events that are ready now, and only once however often this is called. A daemon uses
  // this to take one step for a whole batch of events.
  void set_soon() { set(Instant{}); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls back whenever the descriptor can be read. The watch does not own the descriptor, and the callback may
// destroy the watch.
class ReadWatch {
 public:
  ReadWatch(EventLoop& loop, int descriptor, Callback callback);
  ~ReadWatch();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tutti::net

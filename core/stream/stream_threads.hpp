// The threads that serve a process's streams, one for each stream.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>

#include "core/stream/stream.hpp"

namespace tutti::stream {

class StreamThreads {
 public:
  explicit StreamThreads(std::size_t most) : most_(most) {}
  StreamThreads(const StreamThreads&) = delete;
  // Asks every thread to stop, and waits for them.
  ~StreamThreads();

  // An exception ends only that thread. Returns false if there are too many threads already.
  bool run(std::function<void(const std::stop_token&)> work);

  // Serves the connection on a new thread, or closes it if there are too many.
  using Handler = std::function<void(Stream, const std::stop_token&)>;
  void serve(Descriptor connection, Handler handler);
  // Serves each connection that the listener gets.
  void serve_all(Descriptor listener, Handler handler);

 private:
  struct Entry {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  std::size_t most_;
  std::mutex mutex_;
  bool is_closing_ = false;
  std::list<Entry> threads_;
};

// Returns false, perhaps early, if a stop is requested.
bool pause_for(Millis time, const std::stop_token& stop);

// Copies each stream's bytes, end or failure to the other until both are over. `after_near` is called once
// all that `near` will send has been passed on.
void join_streams(Stream& near, Stream& far, const std::function<void()>& after_near = [] {});

}  // namespace tutti::stream

#include "core/stream/stream_threads.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <system_error>

#include "core/stream/sockets.hpp"

namespace tutti::stream {
namespace {

// If `to` takes no more, what it has sent may still be on its way, so that is left for the other direction.
void copy_stream(Stream& from, Stream& to) {
  std::array<char, block_size> block;
  bool is_reading = true;
  try {
    while (const std::size_t count = from.read_some(block)) {
      is_reading = false;
      to.write({block.data(), count});
      is_reading = true;
    }
    is_reading = false;
    to.finish_writing();
  } catch (const LinkError&) {
    if (is_reading) to.abort();
  }
}

}  // namespace

StreamThreads::~StreamThreads() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  for (Entry& entry : threads_) entry.thread.request_stop();
  threads_.clear();
}

bool StreamThreads::run(std::function<void(const std::stop_token&)> work) {
  const std::scoped_lock lock(mutex_);
  if (is_closing_) return false;
  threads_.remove_if([](const Entry& entry) { return entry.is_done.load(); });
  if (threads_.size() >= most_) return false;
  Entry& entry = threads_.emplace_back();
  try {
    entry.thread = std::jthread([&entry, work = std::move(work)](const std::stop_token& stop) mutable {
      try {
        std::exchange(work, nullptr)(stop);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the peer sees its stream cut
      }
      entry.is_done = true;
    });
  } catch (const std::system_error&) {
    threads_.pop_back();
    return false;
  }
  return true;
}

void StreamThreads::serve(Descriptor connection, Handler handler) {
  run([socket = std::make_shared<Descriptor>(std::move(connection)), handler = std::move(handler)](
          const std::stop_token& stop) { handler(Stream(std::move(*socket), stop), stop); });
}

void StreamThreads::serve_all(Descriptor listener, Handler handler) {
  run([this, socket = std::make_shared<Descriptor>(std::move(listener)),
       handler = std::move(handler)](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { ::shutdown(socket->get(), SHUT_RDWR); });
    for (pollfd watched{socket->get(), POLLIN, 0}; !stop.stop_requested(); ::poll(&watched, 1, -1)) {
      while (Descriptor connection = accept_from(socket->get())) serve(std::move(connection), handler);
      if (errno != EAGAIN) pause_for(Millis{100}, stop);  // out of descriptors, most likely
    }
  });
}

bool pause_for(Millis time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

void join_streams(Stream& near, Stream& far, const std::function<void()>& after_near) {
  near.set_timeout(forever);
  far.set_timeout(forever);
  const std::jthread inward([&] { copy_stream(far, near); });
  copy_stream(near, far);
  after_near();
}

}  // namespace tutti::stream

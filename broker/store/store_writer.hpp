// Writes to the store on a thread of its own, so that a slow or absent database does not hold the event loop
// up. On PostgreSQL it also repeats what fails, and renews the leader's lease.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "broker/store/postgres_store.hpp"
#include "core/net/loop.hpp"

namespace tutti::broker {

// Only the loop's thread may call this, but for has_lease(). If the store fails for good, or is lost to
// another broker, the exception comes out of the loop's run().
class StoreWriter {
 public:
  using SteadyClock = std::chrono::steady_clock;

  // The store must have been acquired just now. If it turns out to have lost writes, `loss_marker` is written
  // to it before this broker gives it up. `on_lapse` is called when has_lease() has become false.
  StoreWriter(net::EventLoop& loop, std::unique_ptr<Store> store, Record loss_marker, net::Callback on_lapse);

  // `on_stored` is called on the loop's thread, with the time that the write took.
  void write(std::vector<Record> records, std::function<void(SteadyClock::duration)> on_stored);

  // Whether the store may be read or written now: no write is under way, and it is not known to be away.
  [[nodiscard]] bool is_ready() const { return !is_writing_ && is_up_ && has_lease(); }
  [[nodiscard]] bool is_writing() const { return is_writing_; }
  [[nodiscard]] bool is_up() const { return is_up_; }
  // False once a standby may be about to take over. It becomes true again if none has.
  [[nodiscard]] bool has_lease() const { return SteadyClock::now() < lease_end_.load(); }
  [[nodiscard]] Store& store() const { return *store_; }

 private:
  struct Write {
    std::vector<Record> records;
    std::function<void(SteadyClock::duration)> on_stored;
  };

  void serve(const std::stop_token& stop);
  std::optional<Write> await_write(const std::stop_token& stop);
  bool repeat_until_done(const net::Callback& attempt, const std::stop_token& stop);
  void extend_lease(SteadyClock::time_point from);
  void check_lease();

  net::EventLoop& loop_;
  std::unique_ptr<Store> store_;
  PostgresStore* shared_;  // the same store, or null if it is SQLite's
  Record loss_marker_;
  net::Callback on_lapse_;
  net::Timer lease_check_;
  bool is_writing_ = false;
  bool has_lapsed_ = false;

  std::atomic<bool> is_up_ = true;
  std::atomic<SteadyClock::time_point> lease_end_ = SteadyClock::time_point::max();
  std::atomic<SteadyClock::time_point> loop_seen_at_ = SteadyClock::time_point::max();
  std::mutex mutex_;  // guards `next_`
  std::condition_variable_any has_work_;
  std::optional<Write> next_;
  std::jthread thread_;
};

}  // namespace tutti::broker

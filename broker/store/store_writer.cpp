#include "broker/store/store_writer.hpp"

#include <map>
#include <string>
#include <utility>

#include "core/model/invariant.hpp"
#include "core/net/log.hpp"
#include "core/stream/stream_threads.hpp"

namespace tutti::broker {
namespace {

// The leader counts its lease from before it asks, and ends it early, so it stops before a standby begins.
constexpr Millis lease_margin{1000};
constexpr Millis pause_after_failure{100};
constexpr Seconds warning_interval{30};

}  // namespace

StoreWriter::StoreWriter(net::EventLoop& loop, std::unique_ptr<Store> store, Record loss_marker,
                         net::Callback on_lapse)
    : loop_(loop),
      store_(std::move(store)),
      shared_(dynamic_cast<PostgresStore*>(store_.get())),
      loss_marker_(std::move(loss_marker)),
      on_lapse_(std::move(on_lapse)),
      lease_check_(loop, [this] { check_lease(); }) {
  extend_lease(SteadyClock::now());
  if (shared_ != nullptr) lease_check_.set_soon();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      serve(stop);
    } catch (const std::exception&) {
      lease_end_ = SteadyClock::time_point::min();
      loop_.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
  });
}

void StoreWriter::write(std::vector<Record> records, std::function<void(SteadyClock::duration)> on_stored) {
  invariant(!std::exchange(is_writing_, true), "one write is under way at a time");
  std::unique_lock lock(mutex_);
  next_ = {std::move(records), std::move(on_stored)};
  lock.unlock();
  has_work_.notify_one();
}

void StoreWriter::serve(const std::stop_token& stop) try {
  while (!stop.stop_requested()) {
    std::optional<Write> write = await_write(stop);
    const auto began = SteadyClock::now();
    if (write && repeat_until_done([&] { store_->write(write->records); }, stop)) {
      loop_.post([this, on_stored = std::move(write->on_stored), taken = SteadyClock::now() - began] {
        is_writing_ = false;
        on_stored(taken);
      });
    }
    // A broker whose loop hangs must lose its lease. One that is still loading its jobs must not.
    const bool loop_is_alive = loop_seen_at_.load() > began - PostgresStore::lease / 2;
    if (!write && shared_ != nullptr && loop_is_alive && !stop.stop_requested())
      repeat_until_done([&] { shared_->renew(); }, stop);
  }
} catch (const WritesLost&) {
  repeat_until_done([&] { store_->write({&loss_marker_, 1}); }, stop);
  throw;
}

// Returns nothing if it is time to renew the lease, or to stop.
std::optional<StoreWriter::Write> StoreWriter::await_write(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const Millis patience = shared_ != nullptr ? PostgresStore::renewal_interval : std::chrono::hours{1};
  has_work_.wait_for(lock, stop, patience, [this] { return next_.has_value(); });
  return std::exchange(next_, std::nullopt);
}

// Returns false if it was stopped first.
bool StoreWriter::repeat_until_done(const net::Callback& attempt, const std::stop_token& stop) {
  std::map<std::string, SteadyClock::time_point> next_warnings;  // by cause
  do {
    try {
      const auto began = SteadyClock::now();
      attempt();
      extend_lease(began);
      if (!is_up_.exchange(true)) log_info("the store is available again");
      return true;
    } catch (const StoreUnavailable& error) {
      is_up_ = false;
      SteadyClock::time_point& next_warning = next_warnings[error.what()];
      if (SteadyClock::now() < next_warning) continue;
      next_warning = SteadyClock::now() + warning_interval;
      log_warning(std::string(error.what()) + "; the broker waits for it");
    }
  } while (stream::pause_for(pause_after_failure, stop));
  return false;
}

void StoreWriter::extend_lease(SteadyClock::time_point from) {
  if (shared_ != nullptr) lease_end_ = from + PostgresStore::lease - lease_margin;
}

void StoreWriter::check_lease() {
  loop_seen_at_ = SteadyClock::now();
  lease_check_.set_after(PostgresStore::renewal_interval);
  const bool had_lapsed = std::exchange(has_lapsed_, !has_lease());
  if (has_lapsed_ && !had_lapsed) on_lapse_();
}

}  // namespace tutti::broker

// A store in PostgreSQL, which several brokers share. One row says which of them is the writer and how many
// writes the store has taken. Every write changes that row in the same statement, on condition that both are
// as the writer expects. That is the fence, and safety rests on it alone. The lease only decides when a
// standby takes over. See "Standby brokers" in docs/protocol.md.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "broker/store/postgres_connection.hpp"
#include "core/model/time.hpp"

namespace tutti::broker {

// This object is no longer the writer, or its caller's state no longer matches the store.
class Deposed : public StoreError {
 public:
  using StoreError::StoreError;
};

// The database has lost writes that it had confirmed. This object is still its writer.
class WritesLost : public Deposed {
 public:
  using Deposed::Deposed;
};

// Beyond the contract of Store, a call that has thrown StoreUnavailable may be repeated, and a write must be
// repeated before any other is made. It then finds out what became of the earlier try. One thread may read
// while another renews.
class PostgresStore final : public Store {
 public:
  // Another object takes over once the writer has neither written nor renewed for this long, or for
  // `time_to_reconnect` if the server has seen its connection close.
  static constexpr Millis lease{5000};
  static constexpr Millis time_to_reconnect{700};
  static constexpr Millis renewal_interval{250};

  enum class Writer {
    this_one,
    active,  // another one, which has just been seen to write or renew
    silent,  // another one, which still has its connection
    absent,  // another one, which may yet reconnect
  };

  explicit PostgresStore(PostgresUrl url);
  // Lets another object take over at once, if the database can be told.
  ~PostgresStore() override;

  // Like acquire(), but it neither waits nor refuses. Call it several times a second until it returns
  // `this_one`. With `deposes`, it takes over from the writer that the last call saw, whatever its lease.
  Writer try_acquire(std::span<const Migration> migrations, bool deposes = false);
  // Extends the lease. Like write(), it throws Deposed.
  void renew();
  // Like read(), for an object that is not the writer. Call try_acquire() first, which makes the tables.
  [[nodiscard]] std::string peek(const std::string& kind, const std::string& key);

  void acquire(std::span<const Migration> migrations) override;
  [[nodiscard]] std::vector<Record> load_except(std::string_view kind) override;
  // It tries for one lease, and then throws Deposed.
  [[nodiscard]] std::string read(const std::string& kind, const std::string& key) override;
  void write(std::span<const Record> records) override;
  void back_up(const std::filesystem::path& copy, std::span<const Record> extra) override;

 private:
  using SteadyClock = std::chrono::steady_clock;
  struct Lease;

  [[nodiscard]] bool has_tables();
  Lease read_lease();
  Writer watch(const Lease& seen);
  [[nodiscard]] bool has_run_out(const Lease& seen) const;
  void migrate(std::span<const Migration> migrations);

  std::int64_t touch_lease();
  void commit(std::span<const Record> records);
  [[nodiscard]] bool try_commit(std::span<const Record> records);
  void end_stuck_sessions_of(const std::string& writer);
  [[noreturn]] void throw_deposed() const;
  void require_acquired() const;

  PostgresUrl url_;
  std::string id_;  // random, and the name of this object's session
  PostgresConnection writer_;
  PostgresConnection reader_;
  bool is_prepared_ = false;  // the tables exist
  bool is_acquired_ = false;
  bool is_in_doubt_ = false;  // the last statement of `writer_` has not been answered
  std::int64_t version_ = 0;
  std::atomic<std::int64_t> writes_ = 0;
  std::atomic<bool> has_reconnected_ = false;  // so `reader_` may be left on a former primary

  // What has been seen of another writer.
  std::string writer_seen_;
  std::optional<std::int64_t> renewals_seen_;
  SteadyClock::time_point unchanged_since_;
  std::optional<SteadyClock::time_point> renewed_at_;
  SteadyClock::time_point connected_at_;
};

}  // namespace tutti::broker

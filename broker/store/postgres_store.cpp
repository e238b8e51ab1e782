#include "broker/store/postgres_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>
#include <tuple>
#include <utility>

#include "core/model/invariant.hpp"
#include "core/net/loop.hpp"
#include "core/store/checksum.hpp"
#include "core/store/sqlite_store.hpp"

namespace tutti::broker {
namespace {

constexpr std::int64_t table_layout = 1;
constexpr Millis pause_between_tries{50};

// `version` is that of the records, and 0 until the first writer has come. `epoch` counts the writers, and
// `renewals` their signs of life. `server_start` tells the server on which the writer last gave one.
constexpr const char* create_tables_sql = R"sql(
  DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('tutti'));
    CREATE TABLE IF NOT EXISTS tutti_store (
      only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
      layout bigint NOT NULL DEFAULT 1,
      version bigint NOT NULL DEFAULT 0,
      epoch bigint NOT NULL DEFAULT 0,
      writer text,
      writes bigint NOT NULL DEFAULT 0,
      renewals bigint NOT NULL DEFAULT 0,
      server_start timestamptz);
    CREATE TABLE IF NOT EXISTS tutti_records (
      kind text COLLATE "C", key bytea, body bytea NOT NULL, checksum bigint NOT NULL, PRIMARY KEY (kind, key));
    INSERT INTO tutti_store DEFAULT VALUES ON CONFLICT DO NOTHING;
  END $$)sql";

constexpr const char* read_lease_sql = R"sql(
  SELECT layout, version, writer, renewals, server_start = pg_postmaster_start_time(),
         EXISTS (SELECT FROM pg_stat_activity WHERE application_name = writer)
  FROM tutti_store)sql";

constexpr const char* take_lease_sql = R"sql(
  UPDATE tutti_store
  SET writer = $1, epoch = epoch + 1, renewals = renewals + 1, server_start = pg_postmaster_start_time()
  WHERE renewals = $2
  RETURNING epoch)sql";

constexpr const char* touch_lease_sql = R"sql(
  UPDATE tutti_store SET renewals = renewals + 1, server_start = pg_postmaster_start_time()
  WHERE writer = $1
  RETURNING writes)sql";

// It is one statement, so a writer that freezes or is cut off leaves no transaction open.
constexpr const char* commit_sql = R"sql(
  WITH fence AS (
    UPDATE tutti_store
    SET writes = writes + 1, version = $3, renewals = renewals + 1, server_start = pg_postmaster_start_time()
    WHERE writer = $1 AND writes = $2
    RETURNING writes
  ), put AS (
    INSERT INTO tutti_records
    SELECT given.* FROM fence, unnest($4::text[], $5::bytea[], $6::bytea[], $7::bigint[]) AS given
    ON CONFLICT (kind, key) DO UPDATE SET body = excluded.body, checksum = excluded.checksum
  ), erased AS (
    DELETE FROM tutti_records AS stored USING fence, unnest($8::text[], $9::bytea[]) AS gone (kind, key)
    WHERE stored.kind = gone.kind AND stored.key = gone.key
  )
  SELECT writes FROM fence)sql";

// A session whose client went silent between a statement and its commit would keep the row locked.
constexpr const char* end_stuck_sessions_sql = R"sql(
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE application_name = $1 AND usename = current_user AND pid <> pg_backend_pid()
    AND wait_event_type = 'Client' AND backend_xid IS NOT NULL)sql";

constexpr const char* read_record_sql = R"sql(
  SELECT kind, key, body, checksum, writer, writes
  FROM tutti_store LEFT JOIN tutti_records ON kind = $1 AND key = $2)sql";

constexpr const char* read_records_sql =
    "SELECT kind, key, body, checksum FROM tutti_records WHERE kind <> $1";

Record checked_record(PostgresRow row, const PostgresUrl& url) {
  Record record{std::move(row.columns[0]), std::move(row.columns[1]), std::move(row.columns[2])};
  if (!record.kind.empty() && checksum(record) != row.bigint(3)) {
    throw StoreError(url.name +
                     ": the store is damaged (a record does not match its checksum); restore a backup");
  }
  return record;
}

PostgresRow store_row(std::optional<PostgresRow> row, const PostgresUrl& url) {
  if (!row) throw StoreError(url.name + ": the store is damaged (tutti_store is empty); restore a backup");
  return *std::move(row);
}

}  // namespace

struct PostgresStore::Lease {
  std::int64_t version = 0;
  std::string writer;  // empty if there is none
  std::int64_t renewals = 0;
  bool was_renewed_here = false;  // and not before a restart or a failover, which close every connection
  bool is_connected = false;
};

PostgresStore::PostgresStore(PostgresUrl url)
    : url_(std::move(url)),
      id_(fmt::format("tutti-broker {:016x}", net::fresh_seed())),
      writer_(url_, id_),
      reader_(url_, id_ + " reader") {}

PostgresStore::~PostgresStore() {
  if (!is_acquired_ || is_in_doubt_) return;
  try {
    writer_.query("UPDATE tutti_store SET writer = NULL WHERE writer = $1", {id_});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the lease then runs out by itself
  }
}

bool PostgresStore::has_tables() {
  return store_row(writer_.query("SELECT to_regclass('tutti_store') IS NOT NULL"), url_).boolean(0);
}

PostgresStore::Lease PostgresStore::read_lease() {
  const PostgresRow row = store_row(writer_.query(read_lease_sql), url_);
  if (row.bigint(0) > table_layout)
    throw StoreError(url_.name + ": a newer version of Tutti has changed the store's tables; upgrade Tutti");
  return {row.bigint(1), row.columns[2], row.bigint(3), row.boolean(4), row.boolean(5)};
}

PostgresStore::Writer PostgresStore::try_acquire(std::span<const Migration> migrations, bool deposes) try {
  if (!is_prepared_ && !has_tables()) writer_.query(create_tables_sql);
  is_prepared_ = true;
  const Lease seen = read_lease();
  if (seen.version > std::ssize(migrations) + 1) {
    throw StoreError(fmt::format("{}: the store has version {}, newer than this program's {}; upgrade Tutti",
                                 url_.name, seen.version, migrations.size() + 1));
  }
  // It may be this object's already, if the answer to an earlier try was lost.
  if (seen.writer != id_) {
    const Writer other = watch(seen);
    const bool is_the_same = std::exchange(writer_seen_, seen.writer) == seen.writer;
    if (!(deposes && is_the_same) && !has_run_out(seen)) return other;
    end_stuck_sessions_of(seen.writer);
    if (!writer_.query(take_lease_sql, {id_, binary_bigint(seen.renewals)})) return Writer::silent;
  }
  is_acquired_ = true;
  writes_ = touch_lease();
  version_ = read_lease().version;
  migrate(migrations);
  return Writer::this_one;
} catch (const StoreUnavailable&) {
  renewals_seen_.reset();  // the writer may not have been able to renew either
  throw;
}

// Times are measured on this host alone, so the brokers' clocks need not agree.
PostgresStore::Writer PostgresStore::watch(const Lease& seen) {
  const auto now = SteadyClock::now();
  if (renewals_seen_ && renewals_seen_ != seen.renewals) renewed_at_ = now;
  if (std::exchange(renewals_seen_, seen.renewals) != seen.renewals) unchanged_since_ = connected_at_ = now;
  if (!seen.is_connected) return Writer::absent;
  connected_at_ = now;
  return renewed_at_ && now - *renewed_at_ < lease / 2 ? Writer::active : Writer::silent;
}

bool PostgresStore::has_run_out(const Lease& seen) const {
  const auto now = SteadyClock::now();
  return seen.writer.empty() || now - unchanged_since_ >= lease ||
         (seen.was_renewed_here && now - connected_at_ >= time_to_reconnect);
}

// A writer that was killed a moment ago may still have its session, so that alone is no reason to refuse.
void PostgresStore::acquire(std::span<const Migration> migrations) {
  invariant(!is_acquired_, "a store is acquired only once");
  const auto patience = SteadyClock::now() + time_to_reconnect;
  for (Writer writer{}; (writer = try_acquire(migrations)) != Writer::this_one;) {
    if (writer == Writer::active || (writer == Writer::silent && SteadyClock::now() >= patience))
      throw StoreInUse(url_.name + ": the store is in use by another daemon; stop every broker first");
    std::this_thread::sleep_for(pause_between_tries);
  }
}

// Of two records with one key the later counts, so the old ones are all deleted first.
void PostgresStore::migrate(std::span<const Migration> migrations) {
  const std::int64_t stored = std::exchange(version_, std::ssize(migrations) + 1);
  if (stored == version_) return;
  if (stored == 0) return commit({});
  std::vector<Record> records = load();
  std::vector<Record> changes;
  changes.reserve(2 * records.size());
  for (const Record& record : records) changes.push_back({record.kind, record.key});
  for (const Migration& migration : migrations.subspan(stored - 1)) migration(records);
  std::ranges::move(records, std::back_inserter(changes));
  commit(changes);
}

std::vector<Record> PostgresStore::load_except(std::string_view kind) {
  require_acquired();
  std::vector<Record> records;
  reader_.for_each_row(read_records_sql, {kind},
                       [&](PostgresRow row) { records.push_back(checked_record(std::move(row), url_)); });
  // This also shows that the records came from the server that has this writer's lease.
  std::ignore = read({}, {});
  std::ranges::sort(records, {}, [](const Record& record) { return std::tie(record.kind, record.key); });
  return records;
}

std::string PostgresStore::peek(const std::string& kind, const std::string& key) {
  return checked_record(store_row(writer_.query(read_record_sql, {kind, key}), url_), url_).body;
}

std::string PostgresStore::read(const std::string& kind, const std::string& key) {
  require_acquired();
  if (has_reconnected_.exchange(false)) reader_.disconnect();
  for (const auto give_up = SteadyClock::now() + lease;; std::this_thread::sleep_for(pause_between_tries)) {
    try {
      PostgresRow row = store_row(reader_.query(read_record_sql, {kind, key}), url_);
      if (row.columns[4] != id_ || row.bigint(5) < writes_) throw_deposed();
      return checked_record(std::move(row), url_).body;
    } catch (const StoreUnavailable& error) {
      if (SteadyClock::now() >= give_up) throw Deposed(error.what());
    }
  }
}

void PostgresStore::write(std::span<const Record> records) {
  require_acquired();
  if (!records.empty()) commit(records);
}

// If an earlier try is still on its way, it and this one expect the same count, and only one of them passes.
void PostgresStore::commit(std::span<const Record> records) {
  while (is_in_doubt_ || !try_commit(records)) {
    if (touch_lease() > writes_) break;
  }
  ++writes_;
}

bool PostgresStore::try_commit(std::span<const Record> records) {
  using enum PostgresArray::Element;
  std::map<std::pair<std::string_view, std::string_view>, const Record*> latest;
  for (const Record& record : records) latest[{record.kind, record.key}] = &record;
  PostgresArray kinds(text);
  PostgresArray keys(bytea);
  PostgresArray bodies(bytea);
  PostgresArray checksums(bigint);
  PostgresArray erased_kinds(text);
  PostgresArray erased_keys(bytea);
  for (const auto& [name, record] : latest) {
    (record->body.empty() ? erased_kinds : kinds).add(record->kind);
    (record->body.empty() ? erased_keys : keys).add(record->key);
    if (record->body.empty()) continue;
    bodies.add(record->body);
    checksums.add(binary_bigint(checksum(*record)));
  }
  is_in_doubt_ = true;
  const auto passed = writer_.query(
      commit_sql, {id_, binary_bigint(writes_), binary_bigint(version_), kinds.bytes(), keys.bytes(),
                   bodies.bytes(), checksums.bytes(), erased_kinds.bytes(), erased_keys.bytes()});
  is_in_doubt_ = false;
  return passed.has_value();
}

void PostgresStore::renew() {
  require_acquired();
  touch_lease();
}

// Returns the number of writes that the store has taken. To read it would not be enough, since a primary
// shows a commit whose wait for the replica was cut short. This is a commit itself, and a replica that has it
// has all before it.
std::int64_t PostgresStore::touch_lease() {
  if (std::exchange(is_in_doubt_, true)) {
    end_stuck_sessions_of(id_);
    has_reconnected_ = true;
  }
  const auto row = writer_.query(touch_lease_sql, {id_});
  is_in_doubt_ = false;
  if (!row) throw_deposed();
  if (row->bigint(0) >= writes_) return row->bigint(0);
  const std::int64_t lost = writes_ - row->bigint(0);
  writes_ -= lost;
  throw WritesLost(
      fmt::format("{}: the database has lost {} writes that it had confirmed, as after a failover to an "
                  "asynchronous replica",
                  url_.name, lost));
}

void PostgresStore::end_stuck_sessions_of(const std::string& writer) {
  if (!writer.empty()) writer_.query(end_stuck_sessions_sql, {writer});
}

void PostgresStore::throw_deposed() const {
  throw Deposed(url_.name + ": this broker is no longer its writer");
}

void PostgresStore::require_acquired() const {
  invariant(is_acquired_, "a store is acquired before it is read or written");
}

void PostgresStore::back_up(const std::filesystem::path& copy, std::span<const Record> extra) {
  writer_.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  const std::int64_t version = has_tables() ? read_lease().version : 0;
  if (version == 0) throw StoreError(url_.name + ": there is no store in this database");
  write_backup(copy, version, [&](const RecordSink& add) {
    writer_.for_each_row(read_records_sql, {""},
                         [&](PostgresRow row) { add(checked_record(std::move(row), url_)); });
    std::ranges::for_each(extra, add);
  });
  writer_.query("COMMIT");
}

}  // namespace tutti::broker

#include "core/store/sqlite_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <thread>
#include <utility>

#include "core/model/invariant.hpp"
#include "core/model/time.hpp"
#include "core/process/files.hpp"
#include "core/store/checksum.hpp"
#include "core/store/sqlite_database.hpp"

namespace tutti {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x54757474;  // "Tutt"

fs::path with_suffix(const fs::path& path, const char* suffix) { return path.string() + suffix; }

// Reads a row that has a record's kind, key, body and checksum.
Record checked_record(SqliteStatement& row, const fs::path& path) {
  Record record{row.bytes(0), row.bytes(1), row.bytes(2)};
  if (checksum(record) != row.number(3)) throw_damaged_store(path, "a record does not match its checksum");
  return record;
}

// Tries for half a second, since a daemon that was just killed may still hold the lock.
Descriptor lock_store(const fs::path& path, Disk disk) {
  Descriptor lock = open_file(with_suffix(path, ".lock"), O_RDWR | O_CREAT);
  for (int tries = 0; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK && disk == Disk::shared) break;
    if (errno != EWOULDBLOCK) throw_errno("cannot lock " + path.string());
    if (tries == 50) {
      throw StoreInUse(
          fmt::format("{}: the store is in use by another daemon; stop that one first", path.string()));
    }
    std::this_thread::sleep_for(Millis{10});
  }
  return lock;
}

// Builds the file under a temporary name and then renames it, so that a file at `path` is always complete.
void create_database_atomically(const fs::path& path, const std::function<void(const fs::path&)>& build) {
  const fs::path draft = with_suffix(path, ".new");
  std::error_code ignored;  // if these fail, create_file() reports the cause
  fs::remove(draft, ignored);
  fs::remove(with_suffix(draft, "-journal"), ignored);
  create_file(draft, "", 0600);
  build(draft);
  rename_durably(draft, path);
}

void create_tables(SqliteDatabase& database, std::size_t version) {
  database.execute(
      fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
                  "CREATE TABLE records (kind TEXT, key BLOB, body BLOB NOT NULL,"
                  "  checksum INTEGER NOT NULL, PRIMARY KEY (kind, key)) STRICT; COMMIT",
                  application_id, version));
}

void create_store(const fs::path& path, std::size_t version, Disk disk) {
  create_database_atomically(path, [version, disk](const fs::path& draft) {
    SqliteDatabase database(draft, SqliteDatabase::OpenMode::write, disk);
    create_tables(database, version);
  });
}

void refuse_existing_backup(const fs::path& copy) {
  if (std::error_code unreachable; fs::exists(copy, unreachable))
    throw StoreError(fmt::format("{} exists; name a new file for the backup", copy.string()));
}

// A new or restored database has never had a write-ahead log, so a log beside it was left by the file that it
// replaced. SQLite would apply that log all the same.
void remove_stale_wal(const fs::path& path) {
  constexpr std::streamoff journal_kind = 18;  // in SQLite's header: 1 for rollback, 2 for write-ahead
  if (std::ifstream(path, std::ios::binary).seekg(journal_kind).get() != 1) return;
  fs::remove(with_suffix(path, "-wal"));
  fs::remove(with_suffix(path, "-shm"));
}

std::size_t version_of(SqliteDatabase& database) {
  if (database.query_value("PRAGMA application_id") != std::to_string(application_id)) {
    throw_damaged_store(database.path(), "it is empty, or not Tutti's");
  }
  const long version = std::stol(database.query_value("PRAGMA user_version"));
  if (version < 1) throw_damaged_store(database.path(), "it has no version");
  return static_cast<std::size_t>(version);
}

// Creates the store if it is missing, and checks it without writing to it. Returns the store's version.
std::size_t inspect_store(const fs::path& path, std::size_t latest, Disk disk) {
  if (!fs::exists(path)) create_store(path, latest, disk);
  remove_stale_wal(path);
  SqliteDatabase database(path, SqliteDatabase::OpenMode::read, disk);
  const std::size_t version = version_of(database);
  if (version > latest) {
    throw StoreError(fmt::format("{}: the store has version {}, newer than this program's {}; upgrade Tutti",
                                 path.string(), version, latest));
  }
  if (const std::string integrity = database.query_value("PRAGMA quick_check(1)"); integrity != "ok") {
    throw_damaged_store(path, integrity);
  }
  return version;
}

}  // namespace

class RecordWriter {
 public:
  explicit RecordWriter(SqliteDatabase& database)
      : put_(database,
             "INSERT INTO records VALUES (?1, ?2, ?3, ?4) "
             "ON CONFLICT DO UPDATE SET body = excluded.body, checksum = excluded.checksum"),
        erase_(database, "DELETE FROM records WHERE kind = ?1 AND key = ?2") {}

  void apply(std::span<const Record> records) {
    for (const Record& record : records) {
      SqliteStatement& statement =
          record.body.empty() ? erase_ : put_.bind_bytes(3, record.body).bind_number(4, checksum(record));
      statement.bind_text(1, record.kind).bind_bytes(2, record.key).step();
    }
  }

 private:
  SqliteStatement put_;
  SqliteStatement erase_;
};

struct SqliteStore::LockedDatabase {
  LockedDatabase(Descriptor held, const fs::path& path, Disk disk)
      : lock(std::move(held)), database(path, SqliteDatabase::OpenMode::write, disk), writer(database) {
    database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  }

  Descriptor lock;
  SqliteDatabase database;
  RecordWriter writer;
};

SqliteStore::SqliteStore(fs::path path, Disk disk) : path_(std::move(path)), disk_(disk) {}
SqliteStore::~SqliteStore() = default;

SqliteStore::LockedDatabase& SqliteStore::acquired() {
  invariant(locked_ != nullptr, "a store is acquired before it is read or written");
  return *locked_;
}

void SqliteStore::acquire(std::span<const Migration> migrations) {
  invariant(locked_ == nullptr, "a store is acquired only once");
  const std::size_t latest = migrations.size() + 1;
  fs::create_directories(fs::absolute(path_).parent_path());
  Descriptor lock = lock_store(path_, disk_);
  const std::size_t version = inspect_store(path_, latest, disk_);
  locked_ = std::make_unique<LockedDatabase>(std::move(lock), path_, disk_);
  if (version == latest) return;

  std::vector<Record> records = load();
  for (const Migration& migration : migrations.subspan(version - 1)) migration(records);
  locked_->database.execute(fmt::format("BEGIN; DELETE FROM records; PRAGMA user_version = {}", latest));
  locked_->writer.apply(records);
  locked_->database.execute("COMMIT");
}

std::vector<Record> SqliteStore::load_except(std::string_view kind) {
  std::vector<Record> records;
  SqliteStatement query(acquired().database,
                        "SELECT kind, key, body, checksum FROM records ORDER BY kind, key");
  while (query.step()) {
    if (Record record = checked_record(query, path_); record.kind != kind)
      records.push_back(std::move(record));
  }
  return records;
}

std::string SqliteStore::read(const std::string& kind, const std::string& key) {
  SqliteStatement query(acquired().database,
                        "SELECT kind, key, body, checksum FROM records WHERE kind = ?1 AND key = ?2");
  return query.bind_text(1, kind).bind_bytes(2, key).step() ? checked_record(query, path_).body : "";
}

void SqliteStore::write(std::span<const Record> records) {
  LockedDatabase& locked = acquired();
  if (records.empty()) return;
  locked.database.execute("BEGIN");
  locked.writer.apply(records);
  locked.database.execute("COMMIT");
}

void SqliteStore::back_up(const fs::path& copy, std::span<const Record> extra) {
  refuse_existing_backup(copy);
  SqliteDatabase original(path_, SqliteDatabase::OpenMode::read);
  version_of(original);  // throws unless the file is a store of Tutti's
  create_database_atomically(copy, [&](const fs::path& draft) {
    SqliteStatement(original, "VACUUM INTO ?1").bind_text(1, draft.native()).step();
    SqliteDatabase database(draft, SqliteDatabase::OpenMode::write);
    RecordWriter(database).apply(extra);
    if (::fsync(open_file(draft, O_RDONLY).get()) != 0) throw_errno("cannot write " + copy.string());
  });
}

void write_backup(const fs::path& copy, std::size_t version,
                  const std::function<void(const RecordSink&)>& read_all) {
  refuse_existing_backup(copy);
  create_database_atomically(copy, [&](const fs::path& draft) {
    SqliteDatabase database(draft, SqliteDatabase::OpenMode::write);
    create_tables(database, version);
    RecordWriter writer(database);
    database.execute("BEGIN");
    read_all([&](const Record& record) { writer.apply({&record, 1}); });
    database.execute("COMMIT");
  });
}

}  // namespace tutti

#include "core/store/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <zlib.h>

#include <fstream>
#include <thread>

#include "core/model/time.hpp"
#include "core/process/files.hpp"
#include "core/store/database.hpp"

namespace tutti {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x54757474;  // "Tutt"

fs::path beside(const fs::path& path, const char* suffix) { return path.string() + suffix; }

// SQLite notices damage to its own structure, but not to what it holds.
std::int64_t checksum(const Record& record) {
  uLong sum = 0;
  for (const std::string* text : {&record.kind, &record.key, &record.body}) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(text->data()), text->size());
  }
  return static_cast<std::int64_t>(sum);
}

// Waits a moment, since a daemon that was just killed may not have let go yet.
Descriptor lock_store(const fs::path& path) {
  Descriptor lock = open_file(beside(path, ".lock"), O_RDWR | O_CREAT);
  for (int tries = 0; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock " + path.string());
    if (tries == 50) {
      throw StoreError(
          fmt::format("{}: the store is in use by another daemon; stop that one first", path.string()));
    }
    std::this_thread::sleep_for(Millis{10});
  }
  return lock;
}

// Builds a file under another name, so that one with the right name is always whole.
void publish_database(const fs::path& path, const std::function<void(const fs::path&)>& build) {
  const fs::path draft = beside(path, ".new");
  std::error_code ignored;  // making the file says what is wrong
  fs::remove(draft, ignored);
  fs::remove(beside(draft, "-journal"), ignored);
  create_file(draft, "", 0600);
  build(draft);
  rename_durably(draft, path);
}

void create_store(const fs::path& path, std::size_t version) {
  publish_database(path, [version](const fs::path& draft) {
    Database(draft, Database::Access::write)
        .execute(fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
                             "CREATE TABLE records (kind TEXT, key BLOB, body BLOB NOT NULL,"
                             "  checksum INTEGER NOT NULL, PRIMARY KEY (kind, key)) STRICT; COMMIT",
                             application_id, version));
  });
}

// A new or restored file has never had a write-ahead log. One beside it is its predecessor's, and SQLite
// would apply it all the same.
void drop_foreign_log(const fs::path& path) {
  constexpr std::streamoff journal_kind = 18;  // in SQLite's header: 1 for rollback, 2 for write-ahead
  if (std::ifstream(path, std::ios::binary).seekg(journal_kind).get() != 1) return;
  fs::remove(beside(path, "-wal"));
  fs::remove(beside(path, "-shm"));
}

std::size_t version_of(Database& database) {
  if (database.ask("PRAGMA application_id") != std::to_string(application_id)) {
    report_damage(database.path(), "it is empty, or not Tutti's");
  }
  const long version = std::stol(database.ask("PRAGMA user_version"));
  if (version < 1) report_damage(database.path(), "it has no version");
  return static_cast<std::size_t>(version);
}

// Makes the store if need be, and checks it without writing to it. Returns its version.
std::size_t inspect_store(const fs::path& path, std::size_t latest) {
  if (!fs::exists(path)) create_store(path, latest);
  drop_foreign_log(path);
  Database database(path, Database::Access::read);
  const std::size_t version = version_of(database);
  if (version > latest) {
    throw StoreError(fmt::format("{}: the store has version {}, newer than this program's {}; upgrade Tutti",
                                 path.string(), version, latest));
  }
  if (const std::string verdict = database.ask("PRAGMA quick_check(1)"); verdict != "ok") {
    report_damage(path, verdict);
  }
  return version;
}

}  // namespace

class RecordWriter {
 public:
  explicit RecordWriter(Database& database)
      : put_(database,
             "INSERT INTO records VALUES (?1, ?2, ?3, ?4) "
             "ON CONFLICT DO UPDATE SET body = excluded.body, checksum = excluded.checksum"),
        erase_(database, "DELETE FROM records WHERE kind = ?1 AND key = ?2") {}

  void apply(std::span<const Record> records) {
    for (const Record& record : records) {
      Statement& statement =
          record.body.empty() ? erase_ : put_.bind_bytes(3, record.body).bind_number(4, checksum(record));
      statement.bind_text(1, record.kind).bind_bytes(2, record.key).step();
    }
  }

 private:
  Statement put_;
  Statement erase_;
};

struct Store::State {
  State(Descriptor held, const fs::path& path)
      : lock(std::move(held)), database(path, Database::Access::write), writer(database) {
    database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  }

  Descriptor lock;
  Database database;
  RecordWriter writer;
};

Store::Store(const fs::path& path, std::span<const Migration> migrations) {
  const std::size_t latest = migrations.size() + 1;
  fs::create_directories(fs::absolute(path).parent_path());
  Descriptor lock = lock_store(path);
  const std::size_t version = inspect_store(path, latest);
  state_ = std::make_unique<State>(std::move(lock), path);
  if (version == latest) return;

  std::vector<Record> records = load();
  for (const Migration& migration : migrations.subspan(version - 1)) migration(records);
  state_->database.execute(fmt::format("BEGIN; DELETE FROM records; PRAGMA user_version = {}", latest));
  state_->writer.apply(records);
  state_->database.execute("COMMIT");
}

Store::~Store() = default;

std::vector<Record> Store::load() {
  std::vector<Record> records;
  Statement query(state_->database, "SELECT kind, key, body, checksum FROM records ORDER BY kind, key");
  while (query.step()) {
    records.push_back({query.bytes(0), query.bytes(1), query.bytes(2)});
    if (checksum(records.back()) != query.number(3)) {
      report_damage(state_->database.path(), "a record does not match its checksum");
    }
  }
  return records;
}

void Store::write(std::span<const Record> records) {
  if (records.empty()) return;
  state_->database.execute("BEGIN");
  state_->writer.apply(records);
  state_->database.execute("COMMIT");
}

void Store::back_up(const fs::path& path, const fs::path& copy, std::span<const Record> extra) {
  if (std::error_code unreachable; fs::exists(copy, unreachable))
    throw StoreError(fmt::format("{} exists; name a new file for the backup", copy.string()));
  Database original(path, Database::Access::read);
  version_of(original);
  publish_database(copy, [&](const fs::path& draft) {
    Statement(original, "VACUUM INTO ?1").bind_text(1, draft.native()).step();
    Database database(draft, Database::Access::write);
    RecordWriter(database).apply(extra);
    if (::fsync(open_file(draft, O_RDONLY).get()) != 0) throw_errno("cannot write " + copy.string());
  });
}

}  // namespace tutti

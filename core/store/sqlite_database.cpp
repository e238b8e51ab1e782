#include "core/store/sqlite_database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <system_error>

#include "core/store/store.hpp"

namespace tutti {

void throw_damaged_store(const std::filesystem::path& path, std::string_view cause) {
  throw StoreError(
      fmt::format("{}: the store is damaged ({}); restore a backup or, for an agent, move it aside",
                  path.string(), cause));
}

SqliteDatabase::SqliteDatabase(std::filesystem::path path, OpenMode mode, Disk disk)
    : path_(std::move(path)), handle_(nullptr, &sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int flags = mode == OpenMode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  const int result = sqlite3_open_v2(path_.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX,
                                     disk == Disk::shared ? "unix-none" : nullptr);
  handle_.reset(opened);
  check(result);
  sqlite3_busy_timeout(opened, 5000);
  if (disk != Disk::shared) return;
  // With that VFS and this mode SQLite takes no lock and maps no memory. Nor may it touch the files on
  // closing, since another host may have taken them over by then.
  execute("PRAGMA locking_mode = EXCLUSIVE");
  check(sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
}

void SqliteDatabase::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  const std::string cause = sqlite3_errmsg(handle_.get());
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) throw_damaged_store(path_, cause);
  const int system_cause = sqlite3_system_errno(handle_.get());
  const std::string detail =
      system_cause == 0 ? "" : " (" + std::generic_category().message(system_cause) + ")";
  const bool full = result == SQLITE_FULL || result == SQLITE_IOERR;
  throw StoreError(fmt::format("{}: cannot use the store: {}{}{}", path_.string(), cause, detail,
                               full ? "; see that its disk is sound and not full, then start again"
                               : system_cause == EACCES ? "; give it to the account that runs this program"
                                                        : ""));
}

void SqliteDatabase::execute(const std::string& sql) {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::string SqliteDatabase::query_value(const char* sql) {
  SqliteStatement query(*this, sql);
  return query.step() ? query.bytes(0) : "";
}

SqliteStatement::SqliteStatement(SqliteDatabase& database, const char* sql)
    : database_(database), handle_(nullptr, &sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &prepared, nullptr));
  handle_.reset(prepared);
}

SqliteStatement& SqliteStatement::bind_text(int parameter, std::string_view text) {
  database_.check(
      sqlite3_bind_text64(handle_.get(), parameter, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
  return *this;
}

SqliteStatement& SqliteStatement::bind_bytes(int parameter, std::string_view bytes) {
  database_.check(sqlite3_bind_blob64(handle_.get(), parameter, bytes.data(), bytes.size(), SQLITE_STATIC));
  return *this;
}

SqliteStatement& SqliteStatement::bind_number(int parameter, std::int64_t number) {
  database_.check(sqlite3_bind_int64(handle_.get(), parameter, number));
  return *this;
}

bool SqliteStatement::step() {
  if (sqlite3_step(handle_.get()) == SQLITE_ROW) return true;
  database_.check(sqlite3_reset(handle_.get()));  // sqlite3_reset() returns the step's error
  return false;
}

std::string SqliteStatement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {data, data + sqlite3_column_bytes(handle_.get(), column)};
}

std::int64_t SqliteStatement::number(int column) const { return sqlite3_column_int64(handle_.get(), column); }

}  // namespace tutti

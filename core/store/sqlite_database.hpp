// A thin wrapper around the few SQLite calls that SqliteStore needs. Every failure throws StoreError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/store/disk.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace tutti {

[[noreturn]] void throw_damaged_store(const std::filesystem::path& path, std::string_view cause);

class SqliteDatabase {
 public:
  enum class OpenMode { read, write };

  // The file must exist.
  SqliteDatabase(std::filesystem::path path, OpenMode mode, Disk disk = Disk::local);

  void execute(const std::string& sql);

  // Returns the first column of the query's first row, or an empty string if there is no row.
  std::string query_value(const char* sql);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  friend class SqliteStatement;
  void check(int result) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class SqliteStatement {
 public:
  SqliteStatement(SqliteDatabase& database, const char* sql);

  // Parameters count from 1. Text and bytes are not copied, and must stay unchanged until the
  // statement has run.
  SqliteStatement& bind_text(int parameter, std::string_view text);
  SqliteStatement& bind_bytes(int parameter, std::string_view bytes);
  SqliteStatement& bind_number(int parameter, std::int64_t number);

  // Moves to the next row. Returns false after the last row, and the statement can then be run again.
  bool step();

  // Columns count from 0.
  [[nodiscard]] std::string bytes(int column) const;
  [[nodiscard]] std::int64_t number(int column) const;

 private:
  SqliteDatabase& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace tutti

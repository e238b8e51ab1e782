// The little of SQLite that the store uses. Everything throws StoreError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace tutti {

[[noreturn]] void throw_damaged_store(const std::filesystem::path& path, std::string_view cause);

class SqliteDatabase {
 public:
  enum class Access { read, write };

  // The file must exist.
  SqliteDatabase(std::filesystem::path path, Access access);

  void execute(const std::string& sql);

  // The first value that a query gives.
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

  // Parameters count from 1. Bytes must stay as they are until the statement has run.
  SqliteStatement& bind_text(int parameter, std::string_view text);
  SqliteStatement& bind_bytes(int parameter, std::string_view bytes);
  SqliteStatement& bind_number(int parameter, std::int64_t number);

  // False after the last row, when the statement is ready to run again.
  bool step();

  // Columns count from 0.
  [[nodiscard]] std::string bytes(int column) const;
  [[nodiscard]] std::int64_t number(int column) const;

 private:
  SqliteDatabase& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace tutti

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

[[noreturn]] void report_damage(const std::filesystem::path& path, std::string_view cause);

class Database {
 public:
  enum class Access { read, write };

  // The file must exist.
  Database(std::filesystem::path path, Access access);

  void execute(const std::string& sql);

  // The first value that a query gives.
  std::string ask(const char* sql);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  friend class Statement;
  void check(int result) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(Database& database, const char* sql);

  // Parameters count from 1. Bytes must stay as they are until the statement has run.
  Statement& bind_text(int parameter, std::string_view text);
  Statement& bind_bytes(int parameter, std::string_view bytes);
  Statement& bind_number(int parameter, std::int64_t number);

  // False after the last row, when the statement is ready to run again.
  bool step();

  // Columns count from 0.
  [[nodiscard]] std::string bytes(int column) const;
  [[nodiscard]] std::int64_t number(int column) const;

 private:
  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace tutti

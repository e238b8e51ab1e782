// A thin wrapper around libpq, which never waits long for a server that has gone silent.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/store_location.hpp"
#include "core/store/store.hpp"

struct pg_conn;

namespace tutti::broker {

// The database did not carry a statement out, or has not said that it did. A later try may succeed.
class StoreUnavailable : public StoreError {
 public:
  using StoreError::StoreError;
};

// Values travel in PostgreSQL's binary format, in which text and bytea are just their bytes.
std::string binary_bigint(std::int64_t number);

// Builds a parameter that is an array.
class PostgresArray {
 public:
  enum class Element : std::uint8_t { bytea = 17, bigint = 20, text = 25 };  // PostgreSQL's ids of the types

  explicit PostgresArray(Element type);
  void add(std::string_view element);
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
  std::uint32_t size_ = 0;
};

// Columns count from 0, and a null is empty.
struct PostgresRow {
  std::vector<std::string> columns;

  [[nodiscard]] std::int64_t bigint(std::size_t column) const;
  [[nodiscard]] bool boolean(std::size_t column) const { return columns.at(column) == "\1"; }
};

// It connects to the primary when it is first used, and again after a failure. Every call may throw
// StoreUnavailable, or StoreError for what another try would not mend.
class PostgresConnection {
 public:
  using Parameters = std::initializer_list<std::string_view>;
  using OnRow = std::function<void(PostgresRow)>;

  // `application` is the session's name in pg_stat_activity.
  PostgresConnection(PostgresUrl url, std::string application);

  // Each statement is a transaction of its own, unless it follows a BEGIN.
  void for_each_row(const char* sql, Parameters parameters, const OnRow& on_row);
  std::optional<PostgresRow> query(const char* sql, Parameters parameters = {});
  void disconnect() { handle_.reset(); }

 private:
  void connect();
  void run(const char* sql, Parameters parameters, const OnRow& on_row);
  void await_result();
  [[noreturn]] void fail_to_reach(std::string_view cause);

  PostgresUrl url_;
  std::string application_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  bool commit_was_interrupted_ = false;
};

}  // namespace tutti::broker

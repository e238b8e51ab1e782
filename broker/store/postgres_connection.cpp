#include "broker/store/postgres_connection.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <libpq-fe.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cerrno>
#include <limits>

#include "core/model/invariant.hpp"
#include "core/model/text.hpp"
#include "core/model/time.hpp"

namespace tutti::broker {
namespace {

using PostgresResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr Millis longest_silence{3000};
constexpr std::size_t array_size_offset = 12;

// Commits must be durable whatever the role's defaults are. A statement that waits for a lock gives up before
// its client would, so that abandoned sessions do not pile up, and the server soon drops the session of a
// host that has vanished.
constexpr const char* session_settings = R"sql(
  SELECT set_config(name, value, false)
  FROM (VALUES ('default_transaction_isolation', 'read committed'), ('lock_timeout', '2s'),
               ('statement_timeout', '0'), ('client_min_messages', 'warning'), ('jit', 'off'),
               ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),
               ('synchronous_commit',
                CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END)
       ) AS settings (name, value))sql";

template <class Integer>
std::string big_endian_bytes(Integer number) {
  boost::endian::native_to_big_inplace(number);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string_view error_field(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text == nullptr ? "" : text;
}

// By SQLSTATE: the connection, a replica, a conflict, a lack of resources, a lock, an operator, the system.
// An error without one is libpq's own, about the connection.
bool may_pass(std::string_view state) {
  constexpr std::array passing{"08", "25006", "40", "53", "55P03", "57", "58"};
  return state.empty() ||
         std::ranges::any_of(passing, [&](const char* prefix) { return state.starts_with(prefix); });
}

// libpq gives a line for each host that it tried, and indented hints.
std::string first_lines_of(std::string_view message) {
  auto lines = split(message, '\n');
  std::erase_if(lines, [](std::string_view line) { return line.empty() || line.front() == '\t'; });
  return fmt::to_string(fmt::join(lines, "; "));
}

PostgresRow row_of(const PGresult* result) {
  PostgresRow row;
  for (int column = 0; column < PQnfields(result); ++column)
    row.columns.emplace_back(PQgetvalue(result, 0, column), PQgetlength(result, 0, column));
  return row;
}

}  // namespace

std::string binary_bigint(std::int64_t number) { return big_endian_bytes(number); }

// The header has the number of dimensions, whether there are nulls, the type, the size and the first index.
PostgresArray::PostgresArray(Element type) {
  for (const int field : {1, 0, static_cast<int>(type), 0, 1})
    bytes_ += big_endian_bytes<std::int32_t>(field);
}

void PostgresArray::add(std::string_view element) {
  bytes_.append(big_endian_bytes(static_cast<std::uint32_t>(element.size()))).append(element);
  bytes_.replace(array_size_offset, sizeof size_, big_endian_bytes(++size_));
}

std::int64_t PostgresRow::bigint(std::size_t column) const {
  invariant(columns.at(column).size() == sizeof(std::int64_t), "the column is a bigint");
  return boost::endian::load_big_s64(reinterpret_cast<const unsigned char*>(columns[column].data()));
}

PostgresConnection::PostgresConnection(PostgresUrl url, std::string application)
    : url_(std::move(url)), application_(std::move(application)), handle_(nullptr, &PQfinish) {}

// The URL, in the place of dbname, overrides the keywords before it and not those after it.
void PostgresConnection::connect() {
  const std::array<const char*, 5> keywords{"connect_timeout", "dbname", "target_session_attrs",
                                            "application_name", nullptr};
  const std::array<const char*, 5> values{"2", url_.secret.c_str(), "read-write", application_.c_str(),
                                          nullptr};
  handle_.reset(PQconnectdbParams(keywords.data(), values.data(), 1));
  if (PQstatus(handle_.get()) != CONNECTION_OK) fail_to_reach(PQerrorMessage(handle_.get()));
  PQsetnonblocking(handle_.get(), 1);
  // If somebody cancels a commit's wait for its replica, only a warning tells it from one that succeeded.
  const auto on_notice = [](void* interrupted, const PGresult* notice) {
    *static_cast<bool*>(interrupted) |= error_field(notice, PG_DIAG_SEVERITY_NONLOCALIZED) == "WARNING" &&
                                        error_field(notice, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN";
  };
  PQsetNoticeReceiver(handle_.get(), on_notice, &commit_was_interrupted_);
  run(session_settings, {}, [](const PostgresRow&) {});
}

void PostgresConnection::for_each_row(const char* sql, Parameters parameters, const OnRow& on_row) try {
  if (!handle_) connect();
  run(sql, parameters, on_row);
} catch (const std::exception&) {
  handle_.reset();
  throw;
}

std::optional<PostgresRow> PostgresConnection::query(const char* sql, Parameters parameters) {
  std::optional<PostgresRow> last;
  for_each_row(sql, parameters, [&](PostgresRow row) { last = std::move(row); });
  return last;
}

void PostgresConnection::run(const char* sql, Parameters parameters, const OnRow& on_row) {
  constexpr int binary = 1;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string_view parameter : parameters) {
    if (parameter.size() > std::numeric_limits<int>::max() / 2)
      throw StoreError(url_.name + ": PostgreSQL takes at most 1 GiB in one statement");
    values.push_back(parameter.empty() ? "" : parameter.data());  // a null pointer would be SQL's null
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(parameters.size(), binary);
  commit_was_interrupted_ = false;
  if (PQsendQueryParams(handle_.get(), sql, static_cast<int>(parameters.size()), nullptr, values.data(),
                        lengths.data(), formats.data(), binary) == 0)
    fail_to_reach(PQerrorMessage(handle_.get()));
  PQsetSingleRowMode(handle_.get());

  while (true) {
    await_result();
    const PostgresResult result(PQgetResult(handle_.get()), &PQclear);
    if (!result) break;
    if (PQresultStatus(result.get()) == PGRES_SINGLE_TUPLE) on_row(row_of(result.get()));
    if (PQresultStatus(result.get()) != PGRES_FATAL_ERROR) continue;
    const std::string_view state = error_field(result.get(), PG_DIAG_SQLSTATE);
    const std::string_view cause = error_field(result.get(), PG_DIAG_MESSAGE_PRIMARY);
    if (state == "55P03") fail_to_reach("an earlier commit has yet to end; is its synchronous replica down?");
    if (may_pass(state)) fail_to_reach(cause.empty() ? PQerrorMessage(handle_.get()) : cause);
    throw StoreError(fmt::format("{}: cannot use the store: {}{}", url_.name, cause,
                                 state == "42501" ? "; make the URL's user the owner of the database" : ""));
  }
  if (commit_was_interrupted_) fail_to_reach("a commit's wait for its replica was cancelled");
}

void PostgresConnection::await_result() {
  for (int unsent = 0; (unsent = PQflush(handle_.get())) != 0 || PQisBusy(handle_.get()) != 0;) {
    pollfd server{PQsocket(handle_.get()), static_cast<short>(POLLIN | (unsent > 0 ? POLLOUT : 0)), 0};
    if (unsent >= 0 && TEMP_FAILURE_RETRY(::poll(&server, 1, longest_silence.count())) == 0)
      fail_to_reach(fmt::format("the database has been silent for {} ms", longest_silence.count()));
    if (unsent < 0 || PQconsumeInput(handle_.get()) == 0) fail_to_reach(PQerrorMessage(handle_.get()));
  }
}

void PostgresConnection::fail_to_reach(std::string_view cause) {
  throw StoreUnavailable(fmt::format("{}: the store is unavailable: {}", url_.name, first_lines_of(cause)));
}

}  // namespace tutti::broker

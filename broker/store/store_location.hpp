// Where the broker's store is: a SQLite file, or a PostgreSQL database.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <variant>

namespace tutti::broker {

struct PostgresUrl {
  std::string secret;  // the whole URL, which only libpq may see
  std::string name;    // for messages: its user, hosts and database
  bool has_password = false;

  bool operator==(const PostgresUrl&) const = default;
};

using StoreLocation = std::variant<std::filesystem::path, PostgresUrl>;

// Reads postgresql://... as libpq does, or sqlite:PATH. A path that is absolute or ends in .db needs no
// prefix, and a relative one starts at `folder`. Throws InputError, whose message never quotes the text.
StoreLocation parse_store_location(std::string_view text, const std::filesystem::path& folder);

std::string name_of(const StoreLocation& location);

}  // namespace tutti::broker

#include "broker/store/store_location.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <vector>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::broker {
namespace {

constexpr const char* url_form = "postgresql://USER@HOST:PORT/DATABASE";

std::string hosts_text(const std::string& hosts, const std::string& ports) {
  const auto numbers = split(ports, ',');
  std::vector<std::string> addresses;
  for (const std::string_view host : split(hosts, ',')) {
    const std::string_view port = addresses.size() < numbers.size() ? numbers[addresses.size()] : "";
    addresses.push_back(fmt::format("{}{}{}", host, port.empty() ? "" : ":", port));
  }
  return fmt::to_string(fmt::join(addresses, ","));
}

bool has_valid_ports(const std::string& ports) {
  return std::ranges::all_of(split(ports, ','), [](std::string_view port) {
    const std::int64_t number = parse_digits(port).value_or(0);
    return port.empty() || (number >= 1 && number <= 65535);
  });
}

// libpq checks values only as it connects, so it is given a socket that cannot exist.
bool has_valid_parameters(const std::string& url) {
  const std::array<const char*, 4> keywords{"dbname", "host", "port", nullptr};
  const std::array<const char*, 4> values{url.c_str(), "/dev/null", "1", nullptr};
  return PQpingParams(keywords.data(), values.data(), 1) != PQPING_NO_ATTEMPT;
}

PostgresUrl parse_postgres_url(std::string url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), &PQconninfoFree);
  std::map<std::string, std::string> given;
  for (const auto* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr) given[option->keyword] = option->val;
  }
  // A password that is misplaced or not escaped spills over into the user, the host or the database, which
  // messages name. An abstract socket begins with @.
  const std::string place = hosts_text(given["host"], given["port"]) + '/' + given["dbname"];
  if (!options || given["user"].find(':') != std::string::npos ||
      place.find_first_of("@=", given["host"].starts_with('@') ? 1 : 0) != std::string::npos ||
      !has_valid_ports(given["port"]) || (!given.contains("hostaddr") && !has_valid_parameters(url))) {
    throw InputError(
        fmt::format("PostgreSQL cannot use this URL; write it as {}, with only libpq's parameters and values "
                    "after a ?, and with any @, / or % in a password as %40, %2F or %25",
                    url_form));
  }
  return {std::move(url),
          fmt::format("postgresql://{}{}{}{}", given["user"], given["user"].empty() ? "" : "@", place,
                      given.contains("service") ? "?service=" + given["service"] : ""),
          given.contains("password")};
}

}  // namespace

StoreLocation parse_store_location(std::string_view text, const std::filesystem::path& folder) {
  text = trimmed(text);
  const std::size_t colon = text.find(':');
  const std::string scheme = colon == std::string_view::npos ? "" : lower_case(text.substr(0, colon));
  const bool has_slashes = !scheme.empty() && text.substr(colon).starts_with("://");
  if (has_slashes && (scheme == "postgresql" || scheme == "postgres"))
    return parse_postgres_url(scheme + std::string(text.substr(colon)));

  const bool names_sqlite = scheme == "sqlite" || scheme == "file";
  if (names_sqlite) text.remove_prefix(colon + (has_slashes ? 3 : 1));
  // Other text is more likely a mistyped URL, or a database's name, than a file's.
  const bool looks_like_a_file =
      scheme.empty() && (text.starts_with('/') || (text.ends_with(".db") && !text.starts_with("postgres")));
  if (text.empty() || !(names_sqlite || looks_like_a_file))
    throw InputError(fmt::format("write the store as {}, or as sqlite:PATH", url_form));
  return std::filesystem::absolute(folder / text).lexically_normal();
}

std::string name_of(const StoreLocation& location) {
  const auto* url = std::get_if<PostgresUrl>(&location);
  return url != nullptr ? url->name : std::get<std::filesystem::path>(location).string();
}

}  // namespace tutti::broker

#include "core/formats/timestamps.hpp"

#include <fmt/chrono.h>

#include <cstdlib>
#include <ctime>
#include <optional>
#include <set>

#include "core/formats/quantities.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// A date and a time of day as they were written, counted as if they were UTC, and the zone if one was given.
struct WallTime {
  Time reading{};
  std::optional<Seconds> zone;
};

// Removes a match of the first format that matches from the front of the text.
bool take_fields(const char*& text, std::initializer_list<const char*> formats, std::tm& fields) {
  for (const char* format : formats) {
    auto tried = fields;
    if (const char* rest = strptime(text, format, &tried)) {
      text = rest;
      fields = tried;
      return true;
    }
  }
  return false;
}

std::optional<WallTime> read_iso_8601(const std::string& lower) {
  const char* text = lower.c_str();
  std::tm fields{};
  if (!take_fields(text, {"%Y-%m-%d", "%Y/%m/%d", "%Y%m%dt%H%M%S"}, fields)) return std::nullopt;
  take_fields(text, {"t%T", " %T", "t%R", " %R"}, fields);
  const auto day = std::chrono::year{fields.tm_year + 1900} / (fields.tm_mon + 1) / fields.tm_mday;
  if (!day.ok() || fields.tm_year < 70) return std::nullopt;

  WallTime wall{.reading = Time{Seconds{timegm(&fields)}}};
  if (*text == '.') {
    char* rest = nullptr;
    if (std::strtod(text, &rest) > 0) wall.reading += Seconds{1};
    text = rest;
  }
  if (take_fields(text, {" z", " utc", " gmt", " %z"}, fields)) wall.zone = Seconds{fields.tm_gmtoff};
  return *text == '\0' ? std::optional{wall} : std::nullopt;
}

Seconds local_offset_at(Time time) {
  const std::time_t count = time.time_since_epoch().count();
  std::tm fields{};
  tzset();
  localtime_r(&count, &fields);
  return Seconds{fields.tm_gmtoff};
}

Time from_local(Time reading, std::string_view text) {
  std::set<Time> meanings;
  for (const auto nearby : {reading - std::chrono::days{1}, reading + std::chrono::days{1}}) {
    const auto offset = local_offset_at(nearby);
    if (local_offset_at(reading - offset) == offset) meanings.insert(reading - offset);
  }
  if (meanings.size() == 1) return *meanings.begin();
  throw InputError(fmt::format("the local time {} {} when the clocks change; add a zone, such as Z or +01:00",
                               excerpt(text),
                               meanings.empty() ? "is skipped" : "is ambiguous: it comes twice"));
}

Time from_epoch(std::int64_t seconds, std::string_view text) {
  if (text.size() == 8 && text.starts_with("20")) {
    throw InputError(fmt::format("{} could be a date or epoch seconds; write a date as {}-{}-{}",
                                 excerpt(text), text.substr(0, 4), text.substr(4, 2), text.substr(6)));
  }
  return Time{Seconds{seconds}};
}

Time read_any_time(std::string_view text, Instant now) {
  const auto lower = lower_case(text);
  const auto soonest = std::chrono::ceil<Seconds>(now);
  if (lower == "now") return soonest;
  if (lower.starts_with('+') || lower.starts_with("now+")) {
    return after(soonest, parse_duration(text.substr(text.find('+') + 1)));
  }
  if (const auto seconds = parse_digits(text)) return from_epoch(*seconds, text);
  if (const auto wall = read_iso_8601(lower)) {
    return wall->zone ? wall->reading - *wall->zone : from_local(wall->reading, text);
  }
  throw InputError(
      fmt::format("{} is not a time; write it like 2027-01-05T08:00:00Z, 2027-01-05 08:00, +30m, now, or in "
                  "epoch seconds",
                  excerpt(text)));
}

// Rewrites Slurm's names for times and its month-first dates as ISO 8601. A time of day without a date means
// the next such time.
std::optional<std::string> from_slurm_calendar(std::string text, Instant now) {
  for (const auto& [name, clock] : {std::pair{"midnight", "0:00"},
                                    {"elevenses", "11:00"},
                                    {"noon", "12:00"},
                                    {"fika", "15:00"},
                                    {"teatime", "16:00"}}) {
    if (text == name) text = clock;
  }
  const auto present = std::chrono::system_clock::to_time_t(now);
  for (const std::string_view format : {"today", "tomorrow", "%R", "%T", "%I:%M %p", "%I:%M:%S %p", "%D",
                                        "%D-%R", "%D-%T", "%m.%d.%y", "%m%d%y"}) {
    auto fields = fmt::localtime(present);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    const char* rest = strptime(text.c_str(), std::string(format).c_str(), &fields);
    if (!rest || *rest != '\0') continue;
    const bool has_date = format == "today" || format.starts_with("%D") || format.starts_with("%m");
    if (auto today = fields; !has_date && timegm(&today) - fields.tm_gmtoff <= present) ++fields.tm_mday;
    if (!has_date) timegm(&fields);
    return fmt::format("{:%FT%T}", fields);
  }
  return std::nullopt;
}

}  // namespace

Time parse_time(std::string_view text, Instant now) {
  const auto time = read_any_time(trimmed(text), now);
  if (time > Time{longest_span})
    throw InputError(fmt::format("the time {} is past the year 9999", excerpt(text)));
  return time;
}

Time parse_slurm_time(const std::string& text, Instant now) {
  const bool bare = text.starts_with("now+") && parse_digits(text.substr(4));
  return parse_time(from_slurm_calendar(lower_case(text), now).value_or(bare ? text + "s" : text), now);
}

}  // namespace tutti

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

std::optional<Seconds> take_zone(const char*& text) {
  std::tm fields{};
  if (!take_fields(text, {" z", " utc", " gmt", " %z"}, fields)) return std::nullopt;
  return Seconds{fields.tm_gmtoff};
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
  wall.zone = take_zone(text);
  return *text == '\0' ? std::optional{wall} : std::nullopt;
}

Seconds local_offset_at(Time time) {
  tzset();
  return Seconds{local_fields(time).tm_gmtoff};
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

// Reads "now", "+2h", "now-7d" or "7d ago".
std::optional<Time> read_relative_time(std::string_view lower, Time now) {
  if (lower.ends_with(" ago")) return now - parse_duration(lower.substr(0, lower.rfind(' ')));
  if (lower == "now") return now;
  const auto offset = trimmed(lower.substr(lower.starts_with("now") ? 3 : 0));
  if (offset.starts_with('+')) return after(now, parse_duration(offset.substr(1)));
  if (offset.starts_with('-')) return now - parse_duration(offset.substr(1));
  return std::nullopt;
}

// A day near today, a time of day, or both.
struct SpokenTime {
  std::optional<std::chrono::days> from_today;
  std::optional<Seconds> clock;
  std::optional<Seconds> zone;
};

bool take_day_name(const char*& text, SpokenTime& spoken) {
  std::tm unused{};
  for (const auto& [name, days] : {std::pair{" yesterday", -1}, {" today", 0}, {" tomorrow", 1}}) {
    if (!take_fields(text, {name}, unused)) continue;
    spoken.from_today = std::chrono::days{days};
    take_fields(text, {" at ", ","}, unused);
    return true;
  }
  return false;
}

void take_clock(const char*& text, SpokenTime& spoken) {
  std::tm fields{};
  if (take_fields(text, {" noon"}, fields)) {
    fields.tm_hour = 12;
  } else if (!take_fields(text, {" midnight", " %I:%M:%S %p", " %I:%M %p", " %I %p", " %T", " %R"}, fields)) {
    return;
  }
  spoken.clock = Seconds{fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec};
  spoken.zone = take_zone(text);
}

std::optional<SpokenTime> read_spoken_time(const std::string& lower) {
  const char* text = lower.c_str();
  SpokenTime spoken;
  const bool day_first = take_day_name(text, spoken);
  take_clock(text, spoken);
  if (!day_first) take_day_name(text, spoken);
  if (*text != '\0' || !(spoken.from_today || spoken.clock)) return std::nullopt;
  if (spoken.from_today && lower.find("midnight") != std::string::npos)
    throw InputError(excerpt(lower) +
                     " is ambiguous: a day has a midnight at each end; write 00:00 or 23:59");
  return spoken;
}

// Days are counted on the wall clock, because one with a clock change does not have 24 hours.
WallTime on_calendar(const SpokenTime& spoken, Instant now, WhichDay which) {
  const Time present = std::chrono::floor<Seconds>(now);
  const Time from = spoken.from_today ? present : which.from.value_or(present);
  const Time shown = from + spoken.zone.value_or(local_offset_at(from));
  Time reading = std::chrono::floor<std::chrono::days>(shown) + spoken.clock.value_or(Seconds{0});
  if (spoken.from_today) {
    reading += *spoken.from_today;
  } else if (which.direction == WhichDay::Direction::next) {
    if (reading <= shown) reading += std::chrono::days{1};
  } else if (reading > shown) {
    reading -= std::chrono::days{1};
  }
  return {.reading = reading, .zone = spoken.zone};
}

bool is_duration_with_unit(std::string_view text) {
  try {
    return parse_duration(text) < forever && text.find_first_of(":-") == std::string_view::npos;
  } catch (const InputError&) {
    return false;
  }
}

[[noreturn]] void refuse_time(std::string_view text) {
  const auto lower = lower_case(text);
  const auto starts_as = [&](std::initializer_list<const char*> formats) {
    const char* rest = lower.c_str();
    std::tm unused{};
    return take_fields(rest, formats, unused);
  };
  const auto ambiguous = [&](std::string_view cause) {
    return InputError(fmt::format("{} is ambiguous: {}", excerpt(text), cause));
  };
  if (starts_as({"%d/%d", "%d.%d.", "%d-%d-"}))
    throw ambiguous("countries order the day and the month differently; write a date like 2027-01-05");
  if (starts_as({"%A", "next %A", "last %A", "this %A"}) && lower.find("month") == std::string::npos)
    throw ambiguous("it does not say which week; write a date like 2027-01-05");
  if (is_duration_with_unit(lower))
    throw ambiguous(fmt::format("it is a duration; write +{0} for later, or -{0} for earlier", text));
  throw InputError(fmt::format(
      "{} is not a time; write it like 2027-01-05T08:00:00Z, 2027-01-05 08:00, 14:00, tomorrow 2pm, "
      "+30m, -7d, now, or in epoch seconds",
      excerpt(text)));
}

Time read_any_time(std::string_view text, Instant now, WhichDay which) {
  const auto lower = lower_case(text);
  if (const auto time = read_relative_time(lower, std::chrono::ceil<Seconds>(now))) return *time;
  if (const auto seconds = parse_digits(text)) return from_epoch(*seconds, text);
  auto wall = read_iso_8601(lower);
  if (const auto spoken = read_spoken_time(lower)) wall = on_calendar(*spoken, now, which);
  if (!wall) refuse_time(text);
  return wall->zone ? wall->reading - *wall->zone : from_local(wall->reading, text);
}

Time within_calendar(Time time, std::string_view text) {
  if (time < Time{}) throw InputError(fmt::format("the time {} is before the year 1970", excerpt(text)));
  if (time > Time{longest_span})
    throw InputError(fmt::format("the time {} is past the year 9999", excerpt(text)));
  return time;
}

// Rewrites what only Slurm says: its names for times of day, and its month-first dates.
std::optional<std::string> from_slurm_calendar(const std::string& lower) {
  for (const auto& [name, clock] :
       {std::pair{"elevenses", "11:00"}, {"fika", "15:00"}, {"teatime", "16:00"}}) {
    if (lower == name) return clock;
  }
  for (const char* format : {"%D", "%D-%R", "%D-%T", "%m.%d.%y", "%m%d%y"}) {
    std::tm fields{};
    const char* rest = lower.c_str();
    if (take_fields(rest, {format}, fields) && *rest == '\0') return fmt::format("{:%FT%T}", fields);
  }
  return std::nullopt;
}

}  // namespace

Time parse_time(std::string_view text, Instant now, WhichDay which) {
  return within_calendar(read_any_time(trimmed(text), now, which), text);
}

Time parse_logged_time(std::string_view text) {
  if (const auto seconds = parse_digits(text)) return within_calendar(from_epoch(*seconds, text), text);
  if (const auto wall = read_iso_8601(lower_case(text)))
    return wall->reading - wall->zone.value_or(Seconds{0});
  throw InputError(excerpt(text) + " is not a time like 2027-01-05T08:00:00, or in epoch seconds");
}

Time parse_slurm_time(const std::string& text, Instant now) {
  const bool bare = text.starts_with("now+") && parse_digits(text.substr(4));
  return parse_time(from_slurm_calendar(lower_case(text)).value_or(bare ? text + "s" : text), now);
}

}  // namespace tutti

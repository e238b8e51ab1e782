// Parses points in time as people write them. Every function throws InputError, with the remedy.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/model/time.hpp"

namespace tutti {

// Says which day is meant by a time of day that has no date, such as "14:00".
struct WhichDay {
  enum class Direction { next, last };

  Direction direction = Direction::next;
  std::optional<Time> from;  // where the search starts; by default now

  // For the end of a period: the next such time after its start.
  static WhichDay after(std::optional<Time> start) { return {.from = start}; }
  // For an option that looks back.
  static WhichDay past() { return {.direction = Direction::last}; }
};

// Reads ISO 8601, epoch seconds, "now", "+DURATION", "-DURATION", "14:00", "2pm" or "tomorrow noon", and
// rounds up to a whole second. A day without a time means its start. A time without a zone is local time, and
// is refused if a clock change skips or repeats it.
Time parse_time(std::string_view text, Instant now, WhichDay which = {});

// Also reads the spellings of sbatch's --begin: "teatime", "01/31/27", or "now+90" in seconds.
Time parse_slurm_time(const std::string& text, Instant now);

// Reads ISO 8601 or epoch seconds. A log may come from anywhere, so a time without a zone is taken as UTC.
Time parse_logged_time(std::string_view text);

}  // namespace tutti

#include "core/formats/pbs_time.hpp"

#include <fmt/chrono.h>

#include <string>

#include "core/formats/timestamps.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Completes CCYYMMDDhhmmSS, of which `digits` are the last, with the first date from today on that makes it
// later than now. Within a leap year's cycle there is one, unless no such date exists.
std::string next_pbs_stamp(const std::string& digits, Instant now) {
  using namespace std::chrono;
  const auto present = fmt::format("{:%Y%m%d%H%M%S}", local_fields(this_second(now)));
  const auto missing = present.size() - digits.size();
  if (missing <= 2) return present.substr(0, missing) + digits;
  const auto yesterday = floor<days>(now) - days{1};
  for (auto day = yesterday; day < yesterday + days{4 * 366}; day += days{1}) {
    const auto date = fmt::format("{:%Y%m%d}", fmt::gmtime(system_clock::to_time_t(day)));
    auto stamp = date.substr(0, missing) + digits;
    if (stamp.starts_with(date) && stamp > present) return stamp;
  }
  return {};
}

}  // namespace

Time parse_pbs_time(std::string_view text, Instant now) {
  const auto minute = text.substr(0, text.find('.'));
  const auto second = minute == text ? "00" : text.substr(minute.size() + 1);
  const auto digits = fmt::format("{}{}", minute, second);
  const bool well_formed = parse_digits(digits) && second.size() == 2 && minute.size() % 2 == 0 &&
                           minute.size() >= 4 && minute.size() <= 12;
  const auto stamp = well_formed ? next_pbs_stamp(digits, now) : "";
  if (stamp.empty())
    throw InputError(fmt::format("{} is not a time; write it as [[[[CC]YY]MM]DD]hhmm[.SS]", excerpt(text)));
  return parse_time(stamp.substr(0, 8) + "T" + stamp.substr(8), now);
}

}  // namespace tutti

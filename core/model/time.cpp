#include "core/model/time.hpp"

#include <fmt/chrono.h>

#include <utility>

namespace tutti {

std::tm local_fields(Time time) {
  const std::time_t count = time.time_since_epoch().count();
  std::tm fields{};
  ::localtime_r(&count, &fields);
  return fields;
}

std::string to_text(Time time) {
  if (time >= never) return "never";
  return fmt::format("{:%FT%TZ}", fmt::gmtime(time.time_since_epoch().count()));
}

std::string to_text(Seconds span) {
  if (span >= forever) return "unlimited";
  if (span <= Seconds{0}) return fmt::format("{}s", span.count());
  std::string text;
  auto left = span.count();
  for (const auto& [size, unit] : {std::pair{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}}) {
    if (left >= size) text += fmt::format("{}{}", left / size, unit);
    left %= size;
  }
  return text;
}

}  // namespace tutti

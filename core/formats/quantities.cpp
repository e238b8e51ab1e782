#include "core/formats/quantities.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstring>
#include <optional>

#include "core/model/error.hpp"
#include "core/model/signals.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// Removes a non-negative number, and the spaces after it, from the front of the text.
std::optional<double> take_amount(std::string_view& text) {
  double amount = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (parsed.ec != std::errc{} || !std::isfinite(amount) || std::signbit(amount)) return std::nullopt;
  text = trimmed(text.substr(static_cast<std::size_t>(parsed.ptr - text.data())));
  return amount;
}

std::optional<double> seconds_in_unit(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, double>, 7> units{{
      {"us usec microsecond microseconds", 1e-6},
      {"ms msec millisecond milliseconds", 1e-3},
      {"s sec secs second seconds", 1},
      {"m min mins minute minutes", 60},
      {"h hr hrs hour hours", 3600},
      {"d day days", 86400},
      {"w week weeks", 604800},
  }};
  for (const auto& [spellings, seconds] : units) {
    if (std::ranges::count(split(spellings, ' '), unit) > 0) return seconds;
  }
  return std::nullopt;
}

// Reads a duration such as "1.5h" or "1h 30m", in seconds.
std::optional<double> sum_of_terms(std::string_view text) {
  double total = 0;
  do {
    const auto amount = take_amount(text);
    const auto unit = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    const auto seconds = seconds_in_unit(unit);
    if (!amount || !seconds) return std::nullopt;
    total += *amount * *seconds;
    text = trimmed(text.substr(unit.size()));
  } while (!text.empty());
  return total;
}

// Reads Slurm's M:S, H:M:S, D-H, D-H:M and D-H:M:S, in seconds.
std::optional<double> clock_notation(std::string_view text) {
  const auto dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const auto days = has_days ? parse_digits(text.substr(0, dash)) : 0;
  const auto fields = split(has_days ? text.substr(dash + 1) : text, ':');
  if (!days || fields.size() < (has_days ? 1 : 2) || fields.size() > 3) return std::nullopt;
  double total = static_cast<double>(*days) * 86400;
  double unit = has_days || fields.size() == 3 ? 3600 : 60;
  for (const auto field : fields) {
    const auto count = parse_digits(field);
    if (!count) return std::nullopt;
    total += static_cast<double>(*count) * unit;
    unit /= 60;
  }
  return total;
}

std::optional<double> bare_seconds(std::string_view text, BareNumber bare) {
  auto rest = text;
  const auto amount = take_amount(rest);
  if (!amount || !rest.empty()) return std::nullopt;
  if (bare == BareNumber::refused && *amount != 0) {
    throw InputError(
        fmt::format("the duration {0} has no unit, and Flux would read seconds where Slurm reads minutes; "
                    "write {0}s or {0}m",
                    text));
  }
  return bare == BareNumber::minutes ? *amount * 60 : *amount;
}

std::int64_t in_range(double amount, std::string_view text) {
  if (amount > 1e18) throw InputError(fmt::format("{} is too large", excerpt(text)));
  return static_cast<std::int64_t>(std::ceil(amount));
}

// Removes a prefix such as k, M or G from the unit, and returns the power of 1000 or 1024 that the
// prefix stands for.
int take_prefix(std::string_view& unit, int otherwise) {
  const auto power = unit.empty() ? std::string_view::npos
                                  : std::string_view("kmgtp").find(static_cast<char>(std::tolower(unit[0])));
  if (power == std::string_view::npos) return otherwise;
  unit.remove_prefix(1);
  return static_cast<int>(power) + 1;
}

}  // namespace

std::chrono::microseconds parse_fine_duration(std::string_view text, BareNumber bare) {
  const auto plain = lower_case(trimmed(text));
  auto seconds = bare_seconds(plain, bare);
  if (!seconds) seconds = clock_notation(plain);
  if (!seconds) seconds = sum_of_terms(plain);
  if (!seconds) {
    throw InputError(
        fmt::format("{} is not a duration; write it like 90s, 1.5h, 1h30m, 2d or 02:00:00", excerpt(text)));
  }
  if (*seconds > static_cast<double>(longest_span.count())) {
    throw InputError(fmt::format("the duration {} is too long", excerpt(text)));
  }
  const double whole = std::floor(*seconds);
  return Seconds{std::llround(whole)} + std::chrono::microseconds{std::llround((*seconds - whole) * 1e6)};
}

Seconds parse_duration(std::string_view text, BareNumber bare) {
  const auto plain = lower_case(trimmed(text));
  if (plain == "inf" || plain == "infinity" || plain == "infinite" || plain == "unlimited") return forever;
  return std::chrono::ceil<Seconds>(parse_fine_duration(text, bare));
}

std::int64_t parse_memory_mb(std::string_view text) {
  auto unit = trimmed(text);
  const auto amount = take_amount(unit);
  const int power = take_prefix(unit, unit.empty() ? 2 : 0);
  const auto rest = lower_case(unit);
  if (!amount || !(rest.empty() || rest == "b" || rest == "ib")) {
    throw InputError(fmt::format("{} is not an amount of memory; write it like 512M or 64G", excerpt(text)));
  }
  return in_range(*amount * std::pow(1024.0, power - 2), text);
}

std::int64_t parse_bandwidth(std::string_view text) {
  auto unit = trimmed(text);
  const auto amount = take_amount(unit);
  const int power = take_prefix(unit, 0);
  const bool bytes = unit == "B/s" || unit == "Bps";
  const auto rest = lower_case(unit);
  const bool bits = rest == "b/s" || rest == "bps" || rest == "bit/s" || rest == "bit";
  if (!amount || !bits) {
    throw InputError(
        fmt::format("{} is not a bandwidth; write it like 10Gb/s (bits) or 1GB/s (bytes)", excerpt(text)));
  }
  return in_range(std::round(*amount * std::pow(1000.0, power) * (bytes ? 8 : 1)), text);
}

std::string bandwidth_text(std::int64_t bits_per_second) {
  auto amount = static_cast<double>(bits_per_second);
  for (const auto* prefix : {"", "k", "M", "G"}) {
    if (amount < 1000) return fmt::format("{:g}{}b/s", amount, prefix);
    amount /= 1000;
  }
  return fmt::format("{:g}Tb/s", amount);
}

std::string parse_signal(std::string_view text) {
  const auto wanted = lower_case(trimmed(text));
  for (const auto& [name, number] : named_signals) {
    if (wanted == lower_case(name) || wanted == "sig" + lower_case(name) || parse_digits(wanted) == number)
      return std::string(name);
  }
  throw InputError(fmt::format("{} is not a signal; name one such as USR1 or TERM", excerpt(text)));
}

IdleBudget parse_idle_budget(std::string_view text) {
  text = trimmed(text);
  if (text == "0") return {};
  std::string_view unit = text;
  const auto amount = take_amount(unit);
  if (amount && unit.empty())
    throw InputError(
        fmt::format("{} needs a unit; write a share such as 25%, or a duration such as 30m", excerpt(text)));
  if (!text.ends_with('%')) return {.time = std::min(parse_duration(text), longest_span)};
  if (amount && unit == "%" && *amount <= largest_idle_percent) return {.percent = *amount};
  throw InputError(
      fmt::format("{} is not a share from 0% to {:g}%, such as 25%", excerpt(text), largest_idle_percent));
}

}  // namespace tutti

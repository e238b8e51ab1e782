#include "core/requests/argument_values.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "core/formats/quantities.hpp"
#include "core/model/text.hpp"
#include "core/net/loop.hpp"

namespace tutti {

std::int64_t parse_count(std::string_view text) {
  if (const auto count = parse_digits(trimmed(text))) return *count;
  throw InputError(excerpt(text) + " is not a whole number");
}

JobId parse_job_id(std::string_view text) {
  if (const auto id = parse_digits(trimmed(text))) return JobId{*id};
  throw InputError(excerpt(text) + " is not a job's id; `tutti jobs` lists them");
}

std::string optional_operand(const Arguments& arguments, std::size_t index) {
  return index < arguments.operands.size() ? arguments.operands[index] : "";
}

std::optional<Seconds> duration_option(const Arguments& arguments, std::string_view name) {
  return arguments.parsed(name, [&](std::string_view text) {
    const auto duration =
        parse_duration(text, arguments.is_remote ? BareNumber::refused : BareNumber::minutes);
    if (duration == Seconds{0} || duration == forever)
      throw InputError("give a duration of at least 1s, with an end");
    return duration;
  });
}

std::optional<Time> time_option(const Arguments& arguments, std::string_view name, WhichDay which) {
  return arguments.parsed(name,
                          [&](std::string_view text) { return parse_time(text, net::wall_clock(), which); });
}

std::vector<std::string> command_of(std::vector<std::string> words) {
  if (words.size() == 1 && words[0].find(' ') != std::string::npos) words.insert(words.begin(), {"sh", "-c"});
  return words;
}

void refuse_overwriting(const Arguments& arguments, std::string_view output,
                        std::span<const std::string> inputs) {
  const auto path = arguments.text(output);
  std::error_code absent;
  if (path == "-" || !std::filesystem::is_regular_file(path, absent)) return;
  for (const auto& input : inputs) {
    if (!std::filesystem::equivalent(path, input, absent)) continue;
    throw InputError(fmt::format("{} {} would overwrite the input {}; name another file",
                                 arguments.spelling(output), path, input));
  }
}

}  // namespace tutti

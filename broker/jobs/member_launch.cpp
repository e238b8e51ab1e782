#include "broker/jobs/member_launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/text.hpp"

namespace tutti::broker {
namespace {

// The other patterns, and "%%", are left for the agent.
std::string with_member_filled_in(std::string_view pattern, JobId array, std::int64_t index) {
  constexpr std::int64_t widest = 10;
  std::string name;
  for (auto percent = pattern.find('%'); percent != std::string_view::npos; percent = pattern.find('%')) {
    const auto letter = pattern.find_first_not_of("0123456789", percent + 1);
    if (letter == std::string_view::npos) break;
    const auto width = parse_digits(pattern.substr(percent + 1, letter - percent - 1)).value_or(1);
    if (pattern[letter] == 'A' || pattern[letter] == 'a') {
      name += fmt::format("{}{:0{}}", pattern.substr(0, percent),
                          pattern[letter] == 'A' ? format_as(array) : index,
                          std::clamp<std::int64_t>(width, 1, widest));
    } else {
      name += pattern.substr(0, letter + 1);
    }
    pattern.remove_prefix(letter + 1);
  }
  return name.append(pattern);
}

}  // namespace

void fill_in_member(Launch& launch, const Job& member) {
  const JobArray& array = *member.array;
  const std::int64_t index = array.index_of(member.id);
  const auto set = [&](const char* name, std::int64_t value) { launch.env[name] = fmt::to_string(value); };
  set("TUTTI_ARRAY_ID", format_as(array.id));
  set("TUTTI_ARRAY_INDEX", index);
  set("SLURM_ARRAY_JOB_ID", format_as(array.id));
  set("SLURM_ARRAY_TASK_ID", index);
  set("SLURM_ARRAY_TASK_COUNT", array.extent.count);
  set("SLURM_ARRAY_TASK_MIN", array.extent.min);
  set("SLURM_ARRAY_TASK_MAX", array.extent.max);
  set("SLURM_ARRAY_TASK_STEP", array.extent.step);
  // Libraries take PBS's variables to mean that they run under PBS.
  for (const char* name : {"PBS_ARRAY_INDEX", "PBS_ARRAYID"}) {
    if (launch.script.find(name) != std::string::npos) set(name, index);
  }
  for (std::string* pattern : {&launch.output, &launch.error_output})
    *pattern = with_member_filled_in(*pattern, array.id, index);
}

}  // namespace tutti::broker

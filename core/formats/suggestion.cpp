#include "core/formats/suggestion.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/model/text.hpp"

namespace tutti {
namespace {

// The names on a line mean the same, as options or keys of Tutti, Slurm, Flux or PBS. Tutti's come first.
constexpr auto synonym_lines = std::to_array<std::string_view>({
    "duration time time-limit timelimit walltime wall-time runtime",
    "name job-name jobname",
    "not-before begin begin-time",
    "start starttime start-time",
    "end endtime end-time",
    "dependency dependencies depends-on depend",
    "on cluster clusters",
    "nodes nnodes num-nodes",
    "cores ntasks tasks cpus ncpus ncores",
    "gpus ngpus",
    "cores-per-node cpus-per-node mincpus ppn",
    "cores-per-task cpus-per-task",
    "tasks-per-node ntasks-per-node",
    "memory-per-node mem memory mem-per-node",
    "requires constraint constraints features",
    "hosts nodelist hostlist",
    "workdir chdir cwd working-directory",
    "env export environment",
    "licenses licences",
    "command cmd wrap",
    "arg args arguments",
    "output stdout",
    "partition queue",
    "dry-run test-only",
    "state states status",
    "labels label tags tag",
    "restarts restart retries",
    "notify mail mail-type notifications",
    "notify-to mail-user",
});

std::string comparable_name(std::string_view name) {
  auto plain = lower_case(name.substr(0, 64));
  std::ranges::replace(plain, '_', '-');
  return plain;
}

// A slip adds, drops or changes a letter, or swaps two neighbours.
std::size_t slips_between(std::string_view from, std::string_view to) {
  std::vector slips(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t row = 0; row <= from.size(); ++row) {
    for (std::size_t column = 0; column <= to.size(); ++column) {
      auto& least = slips[row][column] = row + column;
      if (row == 0 || column == 0) continue;
      const auto changed = slips[row - 1][column - 1] + (from[row - 1] == to[column - 1] ? 0 : 1);
      least = std::min({changed, slips[row - 1][column] + 1, slips[row][column - 1] + 1});
      if (row > 1 && column > 1 && from[row - 1] == to[column - 2] && from[row - 2] == to[column - 1])
        least = std::min(least, slips[row - 2][column - 2] + 1);
    }
  }
  return slips.back().back();
}

// Someone who writes cpus-per-node or min-duration has not mistyped gpus-per-node or max-duration.
bool have_opposite_words(std::string_view written, std::string_view name) {
  const auto has = [](std::string_view text, std::string_view word) {
    return text.find(word) != std::string_view::npos;
  };
  const auto opposites = {std::pair{"cpu", "gpu"}, {"gpu", "cpu"}, {"min", "max"}, {"max", "min"}};
  return std::ranges::any_of(opposites, [&](const auto& words) {
    return has(written, words.first) && !has(name, words.first) && has(name, words.second) &&
           !has(written, words.second);
  });
}

std::optional<std::string_view> only_completion(std::string_view start,
                                                std::span<const std::string_view> known) {
  const auto completes = [&](std::string_view name) { return comparable_name(name).starts_with(start); };
  if (start.size() < 3 || std::ranges::count_if(known, completes) != 1) return std::nullopt;
  return *std::ranges::find_if(known, completes);
}

}  // namespace

std::optional<std::string_view> nearest_name(std::string_view written,
                                             std::span<const std::string_view> known) {
  const auto plain = comparable_name(written);
  std::size_t fewest_slips = 3;
  std::optional<std::string_view> nearest;
  for (const auto name : known) {
    const auto candidate = comparable_name(name);
    const std::size_t allowed = plain.size() < 3 ? 0 : std::max(plain.size(), candidate.size()) < 8 ? 1 : 2;
    const auto slips = slips_between(plain, candidate);
    if (slips > allowed || slips >= fewest_slips || have_opposite_words(plain, candidate)) continue;
    fewest_slips = slips;
    nearest = name;
  }
  return nearest ? nearest : only_completion(plain, known);
}

std::optional<std::string_view> meant_name(std::string_view written,
                                           std::span<const std::string_view> known) {
  const auto plain = comparable_name(written);
  for (const auto line : synonym_lines) {
    const auto names = split(line, ' ');
    if (std::ranges::count(names, plain) == 0) continue;
    if (const auto meant = std::ranges::find_first_of(names, known); meant != names.end()) return *meant;
  }
  return nearest_name(written, known);
}

std::string suggestion(std::string_view written, std::span<const std::string_view> known) {
  if (const auto meant = meant_name(written, known)) return fmt::format("did you mean '{}'?", *meant);
  return known.empty() ? "none is expected here" : fmt::format("expected one of: {}", fmt::join(known, ", "));
}

}  // namespace tutti

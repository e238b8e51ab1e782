#include "tests/differential/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/model/text.hpp"

namespace tutti::test {
namespace {

// Reads a count from the first line of a script's output. Returns -1 if it is not there.
std::int64_t reported(std::string_view output, std::string_view key) {
  for (const std::string_view field : split(output.substr(0, output.find('\n')), ' ')) {
    if (field.starts_with(key)) return parse_digits(field.substr(key.size())).value_or(-1);
  }
  return -1;
}

// Two reports that both lack their numbers would agree, and prove nothing.
bool is_broken(const Outcome& outcome) {
  if (outcome.kind == Outcome::Kind::ran) return reported(outcome.text, "cpus=") <= 0;
  return outcome.kind == Outcome::Kind::broke;
}

// With these, some versions of Slurm give more or fewer CPUs than were asked for. Tutti charges for the
// request.
bool blurs_cpus(std::string_view option) {
  const bool is_range = (option.starts_with("--nodes") || option.starts_with("-N")) &&
                        option.find('-', 2) != std::string_view::npos;
  return is_range || option.starts_with("--mincpus") || option.starts_with("--ntasks-per-gpu") ||
         option == "--overcommit";
}

std::string section(std::string_view title, std::string_view text) {
  std::string lines = fmt::format("  {}:\n", title);
  for (const std::string_view line : split(trimmed(text), '\n')) lines += fmt::format("    {}\n", line);
  return lines;
}

std::string section(std::string_view side, const Outcome& outcome) {
  constexpr std::array verbs{"ran it", "refused it", "broke"};
  return section(fmt::format("{} {}", side, verbs.at(static_cast<std::size_t>(outcome.kind))), outcome.text);
}

}  // namespace

Verdict verdict_on(const Trial& trial) {
  using Kind = Outcome::Kind;
  const auto& [set, sbatch, tutti] = trial;
  if (is_broken(sbatch) || is_broken(tutti)) return Verdict::broke;
  if (sbatch.kind == Kind::refused)
    return tutti.kind == Kind::refused ? Verdict::both_refused : Verdict::only_sbatch_refused;
  if (tutti.kind == Kind::refused && tutti.notes.empty()) return Verdict::only_tutti_refused;
  if (tutti.text == sbatch.text) return Verdict::agreed;
  return tutti.notes.empty() ? Verdict::differed_silently : Verdict::differed_with_note;
}

bool is_failure(Verdict verdict) { return verdict > Verdict::differed_with_note; }

const char* name_of(Verdict verdict) {
  constexpr std::array names{"agreed",
                             "both refused",
                             "differed with a note",
                             "differed without a note",
                             "only Tutti refused",
                             "only sbatch refused",
                             "stuck or broken"};
  return names.at(static_cast<std::size_t>(verdict));
}

// Slurm rounds each node's threads up to whole cores, and Tutti cannot know how it will spread the tasks.
bool misstates_size(const Trial& trial) {
  const auto& [kind, output, notes, size] = trial.tutti;
  if (kind != Outcome::Kind::ran) return false;
  const std::int64_t nodes = reported(output, "nodes=");
  const std::int64_t threads = trial.set.lane().threads_per_core;
  const std::int64_t cores = (reported(output, "cpus=") + threads - 1) / threads;
  const std::int64_t rounding = nodes > 1 ? nodes : 0;
  return size.nodes != nodes || size.gpus != reported(output, "gpus=") ||
         (std::abs(size.cores - cores) > rounding && std::ranges::none_of(trial.set.options, blurs_cpus));
}

std::string heading_of(const OptionSet& set) {
  return fmt::format("set {} in {}: {}", set.number, set.lane().partition, fmt::join(set.options, " "));
}

std::string account_of(const Trial& trial) {
  const auto& [set, sbatch, tutti] = trial;
  std::string text = heading_of(set) + '\n' + section("sbatch", sbatch) + section("Tutti", tutti);
  if (!tutti.notes.empty()) text += section("Tutti noted", tutti.notes);
  if (tutti.kind == Outcome::Kind::ran) {
    text += fmt::format("  Tutti says that it gave: nodes={} cores={} gpus={}\n", tutti.size.nodes,
                        tutti.size.cores, tutti.size.gpus);
  }
  return text;
}

}  // namespace tutti::test

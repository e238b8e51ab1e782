#include "client/cli/windows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

constexpr std::size_t max_windows_shown = 20;

std::string window_text(const std::optional<Window>& window) {
  if (!window) return "none";
  return local_time_text(window->start) +
         (window->end >= never ? " onwards" : " for " + to_text(window->length()));
}

// As opposed to a program, or the name of one on a cluster.
bool looks_like_a_job_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent))
    return path.extension() == ".yaml" || path.extension() == ".yml" || path.extension() == ".json";
  return access(path.c_str(), X_OK) != 0 || std::ifstream(path).peek() == '#';
}

// --on, --env and -D may change a file's parts, or describe a part whose command is the first operand.
bool names_a_job_file(const Arguments& arguments) {
  if (arguments.operands.empty()) return false;
  if (!has_part_flags(arguments)) return true;
  const std::string& first = arguments.operands.front();
  if (!looks_like_a_job_file(first) || std::ranges::count(arguments.operands, ":") > 0) return false;
  if (!sizes_a_part(arguments)) return true;
  print_notice(fmt::format("the flags describe the job, so {} is taken as its command and is not read",
                           excerpt(first)));
  return false;
}

ExitStatus find_windows(Arguments arguments) {
  std::optional<JobFile> file;
  if (!names_a_job_file(arguments)) {
    // A final --json would be an argument of the part's command, but no command runs here, so it is taken
    // as our own option.
    if (!arguments.operands.empty() && arguments.operands.back() == "--json")
      arguments.options["json"] = {""};
    file = {job_of_flags(windows_command(), arguments, "true")};
  } else {
    auto rest = parse_arguments(windows_command(), std::span{arguments.operands}.subspan(1));
    if (!rest.operands.empty())
      throw InputError("give one job file, or a job as flags; see `tutti windows --help`");
    arguments.options.merge(rest.options);
    arguments.spellings.merge(rest.spellings);
    if (sizes_a_part(arguments))
      throw InputError("a job file has its own parts; leave out the flags for one");
    JobContext context = job_context(arguments);
    context.parts = part_overrides(arguments);
    file = load_job(arguments.operands.front(), context);
  }
  auto broker = connect_to_broker(arguments);
  const auto found = broker.ask<client::Windows>(
      client::FindWindows{.job = resolve_queue_and_bank(std::move(*file), broker), .alternatives = true});
  arguments.has("json") ? print_json(found) : print_windows(found);
  if (!found.windows.empty()) return ExitStatus::done;
  print_notice("there is no window for this job" +
               (found.held_back_by.empty() ? "" : ": " + found.held_back_by.front().detail));
  return ExitStatus::refused;
}

}  // namespace

void print_windows(const client::Windows& found) {
  std::vector<TableRow> rows{{"PART", "CLUSTER", "EARLIEST", "LONGEST"}};
  for (const auto& part : found.parts) {
    const auto where = part.cluster.empty() ? fmt::to_string(fmt::join(part.clusters, "+")) : part.cluster;
    rows.push_back({part.name, where, window_text(part.earliest), window_text(part.longest)});
  }
  const auto earliest = found.windows.empty() ? std::nullopt : std::optional{found.windows.front()};
  rows.push_back({"(common)", "", window_text(earliest), window_text(longest_of(found.windows))});
  print_table(rows);

  if (found.windows.size() > 1) {
    print_line("");
    print_line("Common windows:");
    for (const auto& window :
         std::span{found.windows}.first(std::min(found.windows.size(), max_windows_shown)))
      print_line("  " + window_text(window));
    if (found.windows.size() > max_windows_shown)
      print_line(fmt::format("  and {} more; see --json", found.windows.size() - max_windows_shown));
  }
  for (const auto& blocker : found.held_back_by) print_line("Held back: " + blocker.detail);
  for (const auto& other : found.alternatives)
    print_line(fmt::format("Sooner: {} could start at {}", other.change, local_time_text(other.start)));
  for (const auto& [cluster, parts, nodes, start, end, needed] : found.to_request) {
    print_line(fmt::format("{}: a reservation of {} node{} on {} from {} to {} ({} for {}), for part {}",
                           needed ? "Ask for" : "For a firm start, ask for", nodes, nodes == 1 ? "" : "s",
                           cluster, local_time_text(start), local_time_text(end), to_text(start),
                           to_text(end - start), fmt::join(parts, " and ")));
  }
  for (const auto& sentence : found.left_out) print_line("Left out: " + sentence);
  if (!found.exact) print_line("The search was bounded, so there may be more windows.");
}

Command windows_command() {
  return {.name = "tutti windows",
          .operands = "[FILE] [:...]",
          .summary = "Show when a job could run, without booking anything",
          .details = "Give a job file, or the flags of `tutti run`; commands may be left out.",
          .options = job_flags(PartFlags::describe, {json_option(), config_option()}),
          .example = "tutti windows coupled.yaml\ntutti windows -t 2h --on alpha -N 64 : --on beta -N 16",
          .options_first = true,
          .run = find_windows};
}

}  // namespace tutti::cli

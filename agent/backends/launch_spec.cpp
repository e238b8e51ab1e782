#include "agent/backends/launch_spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// Reads the script's #! line as the kernel would. The script cannot simply be executed, because the
// spool may be mounted noexec.
std::vector<std::string> interpreter_of(std::string_view script) {
  if (!script.starts_with("#!")) return {"/bin/sh"};
  const std::string_view line = trimmed(script.substr(2, script.find('\n') - 2));
  const std::size_t gap = line.find_first_of(" \t");
  if (gap == std::string_view::npos) return {std::string(line)};
  return {std::string(line.substr(0, gap)), std::string(trimmed(line.substr(gap)))};
}

std::optional<std::string> pattern_value(char letter, std::int64_t width, const BookingSpec& booking,
                                         const BookedPart& part, const std::string& host) {
  switch (letter) {
    case 'j':
    case 'J':
    case 'A':
      return fmt::format("{:0{}}", format_as(booking.key.job), width);
    case 'x':
      return booking.job_name;
    case 'u':
      return booking.account;
    case 'p':
      return part.name;
    case 'N':
      return host.empty() ? part.name : host;
    case 'n':
    case 't':
      return fmt::format("{:0{}}", 0, width);
    case '%':
      return "%";
    default:
      return {};
  }
}

// A script gets the variables of its own scheduler that any cluster can give. Libraries take such a variable
// to mean that they run under that scheduler, so only those that the script mentions are set.
void add_script_variables(LaunchSpec& spec, const BookingSpec& booking, const BookedPart& part) {
  const Launch& launch = part.launch;
  const auto mentions = [&](const char* name) { return launch.script.find(name) != std::string::npos; };
  for (const char* name : {"SLURM_SUBMIT_DIR", "PBS_O_WORKDIR"}) {
    if (mentions(name)) spec.env.emplace(name, spec.workdir);
  }
  if (mentions("PBS_JOBID")) spec.env.emplace("PBS_JOBID", fmt::format("{}", booking.key.job));
  const std::int64_t tasks =
      launch.tasks > 0 ? launch.tasks
                       : std::min(launch.tasks_per_node, largest_task_count) * part.grant.size.nodes;
  if (mentions("PBS_NODEFILE")) spec.node_file_lines = std::max<std::int64_t>(tasks, 1);
}

}  // namespace

std::string output_name(std::string_view pattern, const BookingSpec& booking, std::size_t part) {
  constexpr std::int64_t widest = 10;
  // No file has a name of PATH_MAX bytes, so the shepherd fails to open it whatever the rest would have been.
  if (pattern.size() >= PATH_MAX) return std::string(pattern.substr(0, PATH_MAX));
  const std::string host = first_host(booking.parts[part].grant.hosts);
  std::string name;
  while (!pattern.empty() && name.size() < PATH_MAX) {
    const std::size_t letter = pattern.front() == '%' ? pattern.find_first_not_of("0123456789", 1) : 0;
    std::optional<std::string> value;
    if (letter != 0 && letter != std::string_view::npos) {
      const std::int64_t width = std::min(parse_digits(pattern.substr(1, letter - 1)).value_or(1), widest);
      value = pattern_value(pattern[letter], width, booking, booking.parts[part], host);
    }
    if (value) std::ranges::replace(*value, '/', '_');
    name += value.value_or(std::string(1, pattern.front()));
    pattern.remove_prefix(value ? letter + 1 : 1);
  }
  return name;
}

std::string workdir_of(std::string_view workdir, const Account& account) {
  if (workdir == "~" || workdir.starts_with("~/"))
    workdir.remove_prefix(std::min<std::size_t>(workdir.size(), 2));
  return workdir.empty() ? account.home : (std::filesystem::path(account.home) / workdir).string();
}

LaunchSpec launch_spec_for(const BookingSpec& booking, std::size_t part, const Account& account) {
  const Launch& launch = booking.parts[part].launch;
  const auto open_mode = launch.sbatch_options.find("open-mode");
  LaunchSpec spec{.uid = account.uid,
                  .command = launch.script.empty() ? launch.command : interpreter_of(launch.script),
                  .attachment = launch.script,
                  .arguments = launch.script.empty() ? std::vector<std::string>{} : launch.arguments,
                  .env = launch.env,
                  .workdir = workdir_of(launch.workdir, account),
                  .logs_of_job = std::ssize(booking.parts),
                  .output = output_name(launch.output, booking, part),
                  .error_output = output_name(launch.error_output, booking, part),
                  .append_output = open_mode != launch.sbatch_options.end() && open_mode->second == "append",
                  .run = booking.run_of(part),
                  .is_allocation = launch.is_allocation,
                  .takes_input = launch.takes_input,
                  .shares_nodes = booking.parts[part].demand.shares_nodes.value_or(true),
                  // The broker knows when a folder that Tutti makes is there, and gives no go before that.
                  .workdir_due = launch.has_own_folder ? never : booking.parts[part].interval.start,
                  .has_files = launch.has_files,
                  .saved_files = launch.saved_files,
                  .account = booking.account};
  if (launch.has_own_folder) spec.env["TUTTI_WORKDIR"] = spec.workdir;
  add_script_variables(spec, booking, booking.parts[part]);
  return spec;
}

}  // namespace tutti::agent

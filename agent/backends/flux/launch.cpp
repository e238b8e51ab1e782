#include "agent/backends/flux/launch.hpp"

#include <fmt/core.h>

#include "agent/backends/batch/site_command.hpp"

namespace tutti::agent {
namespace {

constexpr const char* launcher_program =
#include "launcher.py.inc"
    ;

// Runs the script unless the part's instance has no active job. `flux submit` leaves no process behind, so
// only the instance can tell. Asking takes milliseconds.
std::vector<std::string> unless_idle(int status_if_idle, std::string_view script) {
  return shell_command(
      fmt::format(R"sh(test "$(flux module stats --parse=active_jobs job-manager)" = 0 && exit {}; {})sh",
                  status_if_idle, script));
}

// `flux run` executes `flux job attach`, so the launcher's process is named flux-job. A stop cancels pending
// jobs too, or they would start during the grace.
SiteLauncher flux_launcher() {
  return {.name = "flux-job",
          .warn = unless_idle(1, R"(flux job killall --force --signal="SIG$1" 2>/dev/null)"),
          .terminate = unless_idle(0,
                                   "flux cancel --all --quiet --states=pending; "
                                   "flux job killall --force --signal=SIGTERM 2>/dev/null"),
          .kill = unless_idle(
              0, "flux job killall --force --signal=SIGKILL 2>/dev/null; flux cancel --all --quiet"),
          .await = unless_idle(0, "flux queue idle --quiet")};
}

// The command that raises an exception on the part's own job, in the site's instance.
std::vector<std::string> raise_exception(const std::string& type, const std::string& message) {
  return shell_command(
      R"sh(exec flux --parent job raise --type="$1" --message="$2" "$(flux getattr jobid)")sh",
      {type, message});
}

}  // namespace

void launch_through_flux(LaunchSpec& spec, const BookedPart& part, const std::filesystem::path& shepherd) {
  spec.launcher = flux_launcher();
  spec.launcher.run_shepherds = {"flux", "exec", "--noinput", "--dir=/", shepherd};
  spec.record_cancel = raise_exception("cancel", "stopped by Tutti");
  spec.record_timeout = raise_exception("timeout", "its booked time ran out");
  if (!part.launch.per_node && part.launch.jobspec.empty()) return;
  // A jobspec carries its author's PATH and FLUX_URI, which would lead the launcher to another Flux.
  for (auto& [name, value] : std::exchange(spec.env, {}))
    spec.env["TUTTI_FOR_TASKS_" + name] = std::move(value);
  if (part.launch.per_node) {
    spec.command = with_node_rank("FLUX_TASK_RANK", spec.command);
    spec.command.insert(spec.command.begin(),
                        {"flux", "python", "-c", launcher_program, "per-node", shepherd, "--node"});
    spec.node_shepherds = true;
  } else {
    spec.command = {"flux", "python", "-c", launcher_program, "jobspec"};
    spec.attachment = part.launch.jobspec;
  }
}

}  // namespace tutti::agent

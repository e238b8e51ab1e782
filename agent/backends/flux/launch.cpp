#include "agent/backends/flux/launch.hpp"

namespace tutti::agent {
namespace {

constexpr const char* launcher_program =
#include "launcher.py.inc"
    ;

}  // namespace

void launch_through_flux(Plan& plan, const ContractPart& part, const std::filesystem::path& /*shepherd*/) {
  if (!part.launch.per_node && part.launch.jobspec.empty()) return;
  // A jobspec carries its author's PATH and FLUX_URI, which would lead the launcher to another Flux.
  for (auto& [name, value] : std::exchange(plan.env, {}))
    plan.env["TUTTI_FOR_TASKS_" + name] = std::move(value);
  if (part.launch.per_node) {
    plan.command = with_node_rank("FLUX_TASK_RANK", plan.command);
    plan.command.insert(plan.command.begin(), {"flux", "python", "-c", launcher_program, "per-node"});
  } else {
    plan.command = {"flux", "python", "-c", launcher_program, "jobspec"};
    plan.attachment = part.launch.jobspec;
  }
}

}  // namespace tutti::agent

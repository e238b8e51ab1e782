#include "agent/backends/slurm/launch.hpp"

namespace tutti::agent {

void launch_through_slurm(Plan& plan, const Contract& contract, std::size_t part,
                          const SlurmLaunchSettings& /*settings*/) {
  const Launch& launch = contract.parts[part].launch;
  plan.env.emplace("SLURM_SUBMIT_DIR", plan.workdir);
  if (!contract.job_name.empty()) plan.env.emplace("SLURM_JOB_NAME", contract.job_name);
  if (launch.cores_per_task > 0)
    plan.env.emplace("SRUN_CPUS_PER_TASK", std::to_string(launch.cores_per_task));
  if (launch.per_node) {
    plan.command = with_node_rank("SLURM_NODEID", plan.command);
    plan.command.insert(
        plan.command.begin(),
        {"/bin/sh", "-c", R"(exec srun -N "$SLURM_JOB_NUM_NODES" -n "$SLURM_JOB_NUM_NODES" "$@")", "tutti",
         "--ntasks-per-node=1", "--kill-on-bad-exit", "--"});
  } else if (!launch.jobspec.empty()) {
    plan.command.insert(plan.command.begin(), {"srun", "--"});
  }
}

}  // namespace tutti::agent

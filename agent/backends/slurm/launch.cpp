#include "agent/backends/slurm/launch.hpp"

#include "agent/backends/batch/site_command.hpp"

namespace tutti::agent {
namespace {

// srun answers SIGTERM by killing its tasks. So signals go through scancel, which reaches the job's steps and
// spares its batch script.
constexpr const char* signal_steps = R"(exec scancel --signal="$1" "$SLURM_JOB_ID")";

constexpr const char* cancel_job = R"(exec scancel "$SLURM_JOB_ID")";

// Makes Slurm record TIMEOUT, which it does for a job that exits with 0 after its EndTime. So the job sets
// its EndTime to now, as any user may, and exits later. The controller refuses `now` if that second has
// passed by the time that the request arrives, hence the second try.
constexpr const char* time_out_job = R"(for end in now now+1; do
  scontrol update JobId="$SLURM_JOB_ID" EndTime=$end && exec sleep 2
done
exec scancel "$SLURM_JOB_ID")";

// A node shepherd exits with a failure only if it cannot report through the spool. The other nodes must not
// wait for it then, hence --kill-on-bad-exit.
constexpr const char* run_on_each_node =
    R"(exec srun -N "$SLURM_JOB_NUM_NODES" -n "$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --whole --input=all )"
    R"(--export=ALL --wait=0 --kill-on-bad-exit -- "$@")";

constexpr const char* run_beside_the_steps =
    R"(exec srun -N "$SLURM_JOB_NUM_NODES" -n "$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --overlap --whole )"
    R"(--mpi=none --job-name=tutti --quiet --chdir=/ -- "$@")";

// Each component of a heterogeneous job is a Slurm job of its own here. This function, which bash takes from
// its environment, runs only the piece of an srun command that is for this component.
constexpr const char* srun_for_one_component = R"(() {
  local word groups=0 next= piece=0
  local -a words=()
  for word in "$@" :; do
    if [[ $next ]]; then groups=$word next=; continue; fi
    case $word in
      --het-group | --pack-group) next=1 ;;
      --het-group=* | --pack-group=*) groups=${word#*=} ;;
      :)
        for word in ${groups//,/ }; do
          if ((10#${word%-*} <= TUTTI_HET_GROUP && TUTTI_HET_GROUP <= 10#${word#*-})); then
            command srun "${words[@]}"
            return
          fi
        done
        piece=$((piece + 1)) groups=$piece words=() ;;
      *) words+=("$word") ;;
    esac
  done
})";

}  // namespace

void launch_through_slurm(LaunchSpec& spec, const BookingSpec& booking, std::size_t part,
                          const SlurmLaunchSettings& settings) {
  const Launch& launch = booking.parts[part].launch;
  spec.env.emplace("SLURM_SUBMIT_DIR", spec.workdir);
  if (!booking.job_name.empty()) spec.env.emplace("SLURM_JOB_NAME", booking.job_name);
  if (spec.env.contains(het_group_variable)) spec.env["BASH_FUNC_srun%%"] = srun_for_one_component;
  spec.launcher = {.name = "srun",
                   .warn = shell_command(signal_steps),
                   .terminate = shell_command(signal_steps, {"TERM"}),
                   .run_shepherds = shell_command(run_beside_the_steps, {settings.shepherd})};
  spec.record_cancel = shell_command(cancel_job);
  // With OverTimeLimit, a job just past its end would be recorded as COMPLETED.
  spec.record_timeout = shell_command(settings.over_time_limit ? cancel_job : time_out_job);
  if (launch.per_node) {
    spec.command = with_node_rank("SLURM_NODEID", spec.command);
    spec.command.insert(spec.command.begin(), {settings.shepherd, "--node"});
    spec.command = shell_command(run_on_each_node, spec.command);
    spec.node_shepherds = true;
  } else if (!launch.jobspec.empty()) {
    spec.command.insert(spec.command.begin(), {"srun", "--"});
  }
}

}  // namespace tutti::agent

#include "agent/backends/pbs/launch.hpp"

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/batch/site_command.hpp"

namespace tutti::agent {
namespace {

// Runs the words after $1 and $2 once on each node, and succeeds if any of them does. A task's output would
// go to the job's, so it comes back through files in $2. pbsdsh cannot serve: it starts a task for each MPI
// rank, and does not say how they ended.
constexpr const char* on_each_pbs_node = R"sh(tmrsh=$1/pbs_tmrsh said=$2/run/said.$$ tasks= status=1; shift 2
for host in $(sort -u "$PBS_NODEFILE"); do
  "$tmrsh" "$host" /bin/sh -c 'exec "$@" >"$0"' "$said.$host" "$@" &
  tasks="$tasks $!"
done
for task in $tasks; do wait "$task" && status=0; done
cat "$said".*; rm -f "$said".*; exit $status)sh";

// Likewise, but the tasks write to the job's output, and any failure counts.
constexpr const char* run_on_each_pbs_node = R"sh(tmrsh=$1/pbs_tmrsh tasks= status=0; shift
for host in $(sort -u "$PBS_NODEFILE"); do
  "$tmrsh" "$host" "$@" &
  tasks="$tasks $!"
done
for task in $tasks; do wait "$task" || status=$?; done
exit $status)sh";

}  // namespace

void launch_through_pbs(LaunchSpec& spec, const BookingSpec& booking, std::size_t part,
                        const PbsLaunchSettings& settings) {
  const Launch& launch = booking.parts[part].launch;
  // Elsewhere a script gets stand-ins for these two. Here PBS's own must stay, or its launchers would fail.
  spec.env.erase("PBS_JOBID");
  spec.node_file_lines = 0;
  spec.env.emplace("PBS_O_WORKDIR", spec.workdir);
  if (!booking.job_name.empty()) spec.env.emplace("PBS_JOBNAME", booking.job_name);

  const auto shepherds =
      shell_command(on_each_pbs_node, {settings.programs, settings.folder, settings.shepherd});
  const auto signal_tasks = [&](std::initializer_list<std::string> signal) {
    std::vector<std::string> words = shepherds;
    // The job's script, and so the shepherd and all beneath it, is task 1.
    words.insert(words.end(), {"--signal-tasks", "PBS_JOBID", "PBS_TASKNUM=1"});
    words.insert(words.end(), signal);
    return words;
  };
  spec.launcher = {
      .name = "pbsdsh",
      .warn = signal_tasks({}),
      .terminate = signal_tasks({"TERM"}),
      .kill = signal_tasks({"KILL"}),
      .run_shepherds = shepherds,
      .other_names = {"pbs_tmrsh"},
      .task_output = {pbs_output_file, pbs_error_file},
      .task_variables = {"PBS_NODENUM", "PBS_TASKNUM", "PBS_MOMPORT", "PBS_JOBDIR", "TMPDIR", "HOSTNAME"}};
  if (!launch.per_node) return;
  spec.command = with_node_rank("PBS_NODENUM", spec.command);
  spec.command.insert(spec.command.begin(),
                      {settings.programs, settings.shepherd, "--node-of", settings.folder});
  spec.command = shell_command(run_on_each_pbs_node, spec.command);
  spec.node_shepherds = true;
}

}  // namespace tutti::agent

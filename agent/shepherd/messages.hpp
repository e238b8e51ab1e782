// What an agent and a shepherd tell each other, whatever channel carries it.
//
// The agent sends a LaunchSpec once, and a PartControl whenever that changes. The shepherd sends three notes
// in this order: a ReadyNote, a StartNote and an Outcome.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/launch.hpp"
#include "core/model/part_files.hpp"
#include "core/model/time.hpp"

namespace tutti::agent {

// The batch system's program for starting tasks, such as srun. Those tasks are not the shepherd's
// descendants, so the shepherd reaches them through the commands here. Any member may be empty.
struct SiteLauncher {
  std::string name;                    // of the launcher's process, which is spared until the grace is over
  std::vector<std::string> warn;       // gets the signal's name as its last word; fails if there is no task
  std::vector<std::string> terminate;  // sends SIGTERM to the tasks
  std::vector<std::string> kill;       // if empty, the launcher kills its tasks when it gets SIGTERM
  std::vector<std::string> await;      // runs as long as tasks do; empty if they end with their launcher
  std::vector<std::string>
      run_shepherds;  // runs tutti-shepherd once on each node, with the words that follow
  std::vector<std::string> other_names;
  // The files in the part's folder to which the site writes the tasks' standard output and standard error, if
  // it does not pass them to their launcher.
  std::vector<std::string> task_output;
  // Set if tasks get neither their launcher's environment nor its input: the variables that the site sets for
  // each.
  std::vector<std::string> task_variables;

  TUTTI_FIELDS(name, warn, terminate, kill, await, run_shepherds, other_names, task_output, task_variables)
};

// What a shepherd is to run, and how.
struct LaunchSpec {
  std::uint32_t uid = 0;  // the shepherd refuses to run as any other user
  std::vector<std::string> command;
  std::string attachment;              // a script or jobspec; saved in a file whose path follows the command
  std::vector<std::string> arguments;  // these follow that path
  std::int64_t copies = 0;             // if not 0, run this many copies here, each with a TUTTI_NODE_RANK
  Variables env;
  std::vector<Variables> copy_env;  // more for each copy, if not empty
  std::int64_t node_file_lines =
      0;  // if not 0, PBS_NODEFILE is a file of this many lines, shared among the hosts
  std::string workdir;
  std::string log;               // where the shepherd writes the part's log; the channel fills this in
  std::int64_t log_limit = 0;    // in bytes, also from the channel; 0 from an agent of version 0.2
  std::int64_t logs_of_job = 1;  // how many of the job's parts share the room for logs on this cluster
  std::string output;            // the user's own copy of the log, if any, relative to `workdir`
  std::string error_output;
  bool append_output = false;

  // The shepherd leaves the barrier at whichever of these two limits comes first.
  Time wait_until = never;
  Seconds wait_at_most = forever;

  // The shepherd may be on another host, where the agent cannot wake it, so it polls quickly at the barrier.
  bool remote = false;
  // After the command has ended by itself, the shepherd stays, and so keeps its batch job's nodes, until the
  // agent releases it or the part's time is up.
  bool linger = false;
  // The shepherd stays after a stop too, but only for as long as other preempted jobs may need to end.
  bool linger_if_stopped = false;
  Seconds stale_limit{60};  // a folder that has given ESTALE for this long counts as removed

  SiteLauncher launcher;
  bool node_shepherds = false;  // the command starts a node shepherd on each node; see node_shepherd.hpp

  // The shepherd runs one of these last, so that the batch system records its job as cancelled or as timed
  // out. The shepherd then exits with 0.
  std::vector<std::string> record_cancel;
  std::vector<std::string> record_timeout;

  PartRun run;
  std::string stream_key;      // for streams to the agent; the channel fills this in, if the site allows any
  bool is_allocation = false;  // these two are as in Launch
  bool takes_input = false;
  bool shares_nodes = false;  // other accounts' jobs may run on its nodes
  // Until then an earlier stage or job may still make `workdir`. If it is missing after that, the part fails.
  Time workdir_due{};

  // These are for shepherds that share no file system with the agent. Each node then has one.
  bool has_files = false;  // these two are as in Launch
  std::vector<std::string> saved_files;
  std::string account;          // the one that the part's user is mapped to
  std::int64_t node_index = 0;  // the shepherd fills this in

  TUTTI_FIELDS(uid, command, attachment, copies, env, workdir, log, output, error_output, append_output,
               wait_until, wait_at_most, remote, linger, stale_limit, launcher, node_shepherds, record_cancel,
               record_timeout, linger_if_stopped, log_limit, logs_of_job, arguments, copy_env,
               node_file_lines, run, stream_key, is_allocation, takes_input, shares_nodes, workdir_due,
               has_files, saved_files, account)
};

// Where a shepherd saves the attachment, in its own folder.
inline constexpr const char* script_file = "script";

// What a shepherd is to do now. A new end reaches it as the same start signal with another `end`.
struct PartControl {
  std::optional<StartSignal> start_signal;
  std::optional<Seconds> stop;  // stop the part, with this grace

  TUTTI_FIELDS(start_signal, stop)
  TUTTI_WIRE_NAMES({"start_signal", "cue"})
};

// What a shepherd tells its node shepherds through the part's folder; see node_shepherd.hpp.
struct NodeOrders {
  Variables env;
  std::string workdir;
  std::string lines;  // all so far

  TUTTI_FIELDS(env, workdir, lines)
};

// The shepherd is waiting at the barrier.
struct ReadyNote {
  std::int64_t pid = 0;
  std::string boot;  // the host's boot id, without which the pid could be another process's

  TUTTI_FIELDS(pid, boot)
};

// The shepherd has started the command.
struct StartNote {
  Instant at{};

  TUTTI_FIELDS(at)
};

// How long after its part's end and grace a shepherd waits for an agent that is away, if nothing else would
// keep the outcome.
inline constexpr Seconds time_to_deliver{600};

// The right to run a part's command can be claimed only once. Either a shepherd takes it, or the agent
// withdraws it so that no shepherd ever runs the command.
enum class RunClaim { taken, withdrawn };
constexpr auto words(RunClaim) { return word_list("taken", "withdrawn"); }

}  // namespace tutti::agent

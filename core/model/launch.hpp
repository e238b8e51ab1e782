// How a part runs, and how it ended.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/fields.hpp"
#include "core/model/time.hpp"

namespace tutti {

using Variables = std::map<std::string, std::string>;

// In the environment of a part that is a component of a script's heterogeneous job: its number, from 0.
inline constexpr const char* het_group_variable = "TUTTI_HET_GROUP";

struct Launch {
  std::vector<std::string> command;  // not parsed again: a string arrives as {shell..., "-c", text}
  std::string script;                // a batch script's text, instead of a command
  std::string jobspec;               // JSON for Flux's launcher; `command` is then its task
  bool per_node = false;
  Variables env;
  std::string workdir;       // empty for the account's home
  std::string output;        // a pattern such as "ocean-%j.log", for a copy of the log
  std::string error_output;  // where that copy's standard error goes, if elsewhere
  std::string account;       // the account and QOS, as the site's batch system names them
  std::string qos;
  std::int64_t tasks = 0;  // defaults for srun or flux run inside the part; 0 for none
  std::int64_t tasks_per_node = 0;
  std::int64_t cores_per_task = 0;
  Variables sbatch_options;  // by long name; the agent passes on only those on its own allow-list
  Variables extra_options;   // of a site's own sbatch plugins; passed on only if the agent's file names them
  std::vector<std::string> arguments;  // for the script
  bool is_allocation = false;          // it runs nothing, and holds its resources for `tutti exec`
  bool takes_input = false;            // its standard input comes from `tutti run --stdin`
  bool has_own_folder = false;         // it runs in a fresh folder in the site's scratch
  std::string image;                   // of its container
  // The broker sets these two when it commits the part to a cluster that runs containers.
  bool has_files = false;
  std::vector<std::string> saved_files;  // the patterns of its `outputs` and `keep`

  bool operator==(const Launch&) const = default;
  TUTTI_FIELDS(command, script, jobspec, per_node, env, workdir, output, error_output, account, qos, tasks,
               tasks_per_node, cores_per_task, sbatch_options, extra_options, arguments, is_allocation,
               takes_input, has_own_folder, image, has_files, saved_files)
};

// Whether it could name a container image, or is empty.
inline bool is_image_name(std::string_view text) {
  constexpr std::size_t longest = 512;
  return text.size() <= longest &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:/@+[]") ==
             std::string_view::npos;
}

// A signal that is sent some time before a part's end, like that of `sbatch --signal`.
struct WarningSignal {
  enum class Target {
    handlers,      // every process that handles the signal
    batch_script,  // the script's own shell and nothing else, as with --signal=B:
    steps,         // everything but that shell, as with --signal alone
  };

  std::string signal;  // without "SIG": numbers differ between machines
  Seconds before{0};
  Target target = Target::handlers;

  bool operator==(const WarningSignal&) const = default;
  TUTTI_FIELDS(signal, before, target)
};
constexpr auto words(WarningSignal::Target) { return word_list("handlers", "batch-script", "steps"); }

// A TCP port that one of a job's parts serves.
struct Service {
  std::string part;  // as planned
  std::string name;
  int port = 0;
  std::string variable;

  TUTTI_FIELDS(part, name, port, variable)
};

// What a go says to one part: when to run, when to stop, and with which variables.
struct StartSignal {
  std::string part;
  Instant at{};  // the part runs then, or at once if that time has passed
  Time end{};    // the part gets SIGTERM then, and SIGKILL after `grace`
  Seconds grace{0};
  std::optional<WarningSignal> warning;
  Variables variables;  // every TUTTI_ variable but TUTTI_NODE_RANK
  // A part that has not begun by this time must never begin, because the job's other parts have
  // gone ahead without it.
  Time start_deadline = never;
  // Set to the job's start if another of its parts may write the same `output` file. A file that has been
  // written since then is not emptied.
  std::optional<Time> keep_output_since;
  std::vector<Service> services;  // of all the job's parts
  std::string direct_address;     // set if another part's nodes may connect straight to this part's, there

  TUTTI_FIELDS(part, at, end, grace, warning, variables, start_deadline, keep_output_since, services,
               direct_address)
  TUTTI_WIRE_NAMES({"start_deadline", "lapses"})
};

enum class Ending {
  exited,     // by itself, or by a signal that Tutti did not send
  timed_out,  // stopped at its end
  stopped,    // stopped on request
  unstarted,  // its command never ran and never will
  lost,       // its node failed, the site cancelled it, or its shepherd vanished
};
constexpr auto words(Ending) { return word_list("exited", "timed-out", "stopped", "unstarted", "lost"); }

struct Outcome {
  Ending ending = Ending::lost;
  std::optional<int> exit_code;  // 128 + N after signal N; 127 if the command could not be run
  std::string detail;

  bool operator==(const Outcome&) const = default;
  TUTTI_FIELDS(ending, exit_code, detail)
};

}  // namespace tutti

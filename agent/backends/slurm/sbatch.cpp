#include "agent/backends/slurm/sbatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/sbatch_options.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// A job that has not started this long after its time never will, even with no agent there to cancel it.
constexpr Seconds latest_start{300};

class SbatchOptions {
 public:
  void flag(const std::string& name) { values_[name]; }
  void set(const std::string& name, const std::string& value) {
    if (!value.empty()) values_[name] = value;
  }
  void set(const std::string& name, std::int64_t count, std::string_view prefix = "") {
    if (count > 0) values_[name] = fmt::format("{}{}", prefix, count);
  }

  [[nodiscard]] std::vector<std::string> command() const {
    std::vector<std::string> words{"sbatch"};
    for (const auto& [name, value] : values_) {
      words.push_back(value.empty() ? "--" + name : fmt::format("--{}={}", name, value));
    }
    return words;
  }

 private:
  Variables values_;
};

void ask_for_whole_nodes(SbatchOptions& options, const Needs& needs, const Launch& launch) {
  options.flag("exclusive");
  options.set("ntasks", launch.tasks);
  options.set("cpus-per-task", launch.cores_per_task);
  options.set("mincpus", needs.each(needs.cores));
  options.set("gres", needs.each(needs.gpus), "gpu:");
  options.set("mem", std::to_string(needs.each(needs.memory_mb)));  // 0 is all of it
}

void ask_for_cores(SbatchOptions& options, const Needs& needs, const Launch& launch) {
  const std::int64_t cores = std::max<std::int64_t>(needs.cores, 1);
  const std::int64_t named_tasks = launch.tasks > 0 ? launch.tasks : launch.tasks_per_node * needs.nodes;
  const std::int64_t task_size = launch.cores_per_task > 0 ? launch.cores_per_task
                                 : named_tasks > 0         ? cores / named_tasks
                                                           : 0;
  options.set("ntasks", std::max(named_tasks > 0 ? named_tasks : cores / std::max<std::int64_t>(task_size, 1),
                                 needs.nodes));
  options.set("cpus-per-task", task_size);
  options.set("gpus", needs.gpus);
  if (!launch.sbatch_options.contains("mem"))
    options.set("mem-per-cpu", (needs.memory_mb + cores - 1) / cores);
}

}  // namespace

std::string slurm_time(Time time) { return fmt::format("uts{}", time.time_since_epoch().count()); }

std::vector<std::string> sbatch_command(const Submission& submission, const std::string& tag) {
  const Launch& launch = submission.part.launch;
  const auto limit = std::chrono::ceil<std::chrono::minutes>(submission.limit);
  SbatchOptions options;
  options.flag("parsable");
  options.flag("no-requeue");  // or a node's failure would run it again, alone
  options.set("job-name", native_name(tag, submission.id));
  options.set("chdir", submission.folder.string());
  options.set("output", PartFolder("").complaints().string());
  options.set("export", "ALL");  // of sbatch's own environment, which is clean
  options.set("time", limit.count());
  options.set("partition", submission.part.demand.request.partition);
  options.set("account", launch.account);
  options.set("qos", launch.qos);
  options.set("nodes", submission.needs.nodes);
  options.set("ntasks-per-node", launch.tasks_per_node);
  options.set("exclude", submission.barred_hosts);
  (submission.needs.whole ? ask_for_whole_nodes : ask_for_cores)(options, submission.needs, launch);
  if (submission.reservation) {
    options.set("reservation", native_name(tag, *submission.reservation));
    options.set("nodelist", submission.part.grant.hosts);
    options.set("begin", slurm_time(submission.begin));
    options.set("deadline", slurm_time(submission.part.interval.start + latest_start + limit));
  }
  for (const auto& [name, value] : launch.sbatch_options) {
    if (!is_harmless_sbatch_option(name) || (value.empty() && name != "overcommit")) {
      throw SiteError(fmt::format("the option {} is not passed on to sbatch", excerpt("--" + name)), true);
    }
    value.empty() ? options.flag(name) : options.set(name, value);
  }
  return options.command();
}

}  // namespace tutti::agent

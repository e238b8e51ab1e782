#include "agent/backends/slurm/sbatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/sbatch_options.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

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

// Slurm's CPUs are hardware threads, and a job file's cores are physical. A script's numbers are Slurm's own.
std::int64_t cpus_for(std::int64_t cores, const Launch& launch, const SbatchFacts& facts) {
  return launch.script.empty() ? cores * facts.cpus_per_core : cores;
}

void ask_for_whole_nodes(SbatchOptions& options, const ResourceTotals& totals, const Launch& launch,
                         const SbatchFacts& facts) {
  options.flag("exclusive");
  options.set("ntasks", launch.tasks);
  options.set("cpus-per-task", cpus_for(launch.cores_per_task, launch, facts));
  options.set("mincpus", cpus_for(totals.each(totals.cores), launch, facts));
  options.set("gres", totals.each(totals.gpus), "gpu:");
  // --mem=0 asks for all of a node's memory, which breaks any limit. The site's default keeps within them.
  if (totals.memory_mb > 0 || !facts.memory_is_limited)
    options.set("mem", std::to_string(totals.each(totals.memory_mb)));
}

void ask_for_cores(SbatchOptions& options, const ResourceTotals& totals, const Launch& launch,
                   const SbatchFacts& facts) {
  const std::int64_t cores = std::max<std::int64_t>(totals.cores, 1);
  const std::int64_t named_tasks = launch.tasks > 0 ? launch.tasks : launch.tasks_per_node * totals.nodes;
  const std::int64_t task_size = launch.cores_per_task > 0 ? launch.cores_per_task
                                 : named_tasks > 0         ? cores / named_tasks
                                                           : 0;
  const std::int64_t cores_each = std::max<std::int64_t>(task_size, 1);
  options.set("ntasks", std::max(named_tasks > 0 ? named_tasks : cores / cores_each, totals.nodes));
  const std::int64_t cpus_each = cpus_for(cores_each, launch, facts);
  if (task_size > 0 || cpus_each > 1) options.set("cpus-per-task", cpus_each);
  options.set("gpus", totals.gpus);
  const std::int64_t cpus = cpus_for(cores, launch, facts);
  if (launch.sbatch_options.contains("mem") || launch.sbatch_options.contains("mem-per-gpu")) return;
  options.set("mem-per-cpu",
              totals.memory_mb > 0 ? (totals.memory_mb + cpus - 1) / cpus : facts.memory_per_cpu);
}

}  // namespace

std::string slurm_time(Time time) { return fmt::format("uts{}", time.time_since_epoch().count()); }

std::vector<std::string> sbatch_command(const BatchSubmission& submission, const std::string& tag,
                                        const SbatchFacts& facts) {
  const Launch& launch = submission.part.launch;
  const auto limit = std::chrono::ceil<std::chrono::minutes>(submission.limit);
  SbatchOptions options;
  options.flag("parsable");
  options.flag("no-requeue");  // or a node's failure would run it again, alone
  options.set("comment", native_name(tag, submission.id));
  options.set("job-name",
              submission.job_name.empty() ? native_name(tag, submission.id) : printable(submission.job_name));
  options.set("chdir", submission.address.directory.string());
  options.set("output", submission.address.error_file.string());
  options.set("export", "ALL");  // of sbatch's own environment, which is clean
  options.set("time", limit.count());
  options.set("partition", submission.part.demand.request.partition);
  options.set("account", launch.account);
  options.set("qos", launch.qos);
  options.set("nodes", submission.totals.nodes);
  options.set("ntasks-per-node", launch.tasks_per_node);
  options.set("exclude", submission.excluded_hosts);
  (submission.totals.whole ? ask_for_whole_nodes : ask_for_cores)(options, submission.totals, launch, facts);
  if (submission.reservation) {
    options.set("reservation", native_name(tag, *submission.reservation));
    options.set("nodelist", submission.part.grant.hosts);
    // No --deadline: backfill would then cut the job's limit to where the next reservation opens.
    options.set("begin", slurm_time(submission.begin));
  }
  for (const auto& [name, value] : launch.sbatch_options) {
    if (!is_harmless_sbatch_option(name) || (value.empty() && name != "overcommit")) {
      throw SiteError(fmt::format("the option {} is not passed on to sbatch", excerpt("--" + name)),
                      SiteError::Kind::final);
    }
    value.empty() ? options.flag(name) : options.set(name, value);
  }
  options.set("propagate", "NONE");  // sbatch's resource limits are the agent's, not the user's
  return options.command();
}

}  // namespace tutti::agent

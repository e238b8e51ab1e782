#include "agent/backends/slurm/sbatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/arithmetic.hpp"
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

// Slurm's CPUs are hardware threads, and a job file's cores are physical. The numbers of a script that comes
// without its tasks, from a client of version 0.3, are Slurm's own.
std::int64_t cpus_for(std::int64_t cores, const Launch& launch, const SbatchFacts& facts) {
  return launch.script.empty() ? cores * facts.cpus_per_core : cores;
}

// A type belongs to GPUs and to their shares.
Amounts with_gpu_type(const Amounts& gres, const std::string& gpu_type) {
  Amounts typed;
  for (const auto& [name, amount] : gres)
    typed[!gpu_type.empty() && (name == "gpu" || is_share_of_a_gpu(name))
              ? fmt::format("{}:{}", name, gpu_type)
              : name] = amount;
  return typed;
}

// What goes before the count in an option such as --gpus.
std::string gpu_prefix(const SbatchFacts& facts) {
  return facts.gpu_type.empty() ? "" : facts.spelling(facts.gpu_type) + ':';
}

void ask_for_memory(SbatchOptions& options, const TaskRequest& tasks, const SbatchFacts& facts) {
  const std::int64_t threads = tasks.cpus_are_cores ? facts.cpus_per_core : 1;
  options.set("mem-per-cpu",
              tasks.mem_per_cpu > 0 ? std::max<std::int64_t>(tasks.mem_per_cpu / threads, 1) : 0);
  options.set("mem-per-gpu", tasks.mem_per_gpu);
  if (tasks.mem) options.set("mem", std::to_string(*tasks.mem));
  const bool all = tasks.wants_all_memory || (tasks.cpus_are_cores && tasks.exclusive == Exclusive::node);
  if (all && !tasks.names_memory() && !facts.memory_is_limited) options.set("mem", "0");
}

// Slurm gets the script's own options and no others, since even one that changes no count sets a variable for
// srun.
void repeat_script_options(SbatchOptions& options, const BatchSubmission& submission,
                           const SbatchFacts& facts) {
  const ResourceRequest& request = submission.part.demand.request;
  const TaskRequest& tasks = *request.tasks;
  const std::int64_t nodes = submission.totals.nodes;
  if (tasks.names_nodes)
    options.set("nodes", tasks.max_nodes > 0 ? fmt::format("{}-{}", tasks.min_nodes, tasks.max_nodes)
                                             : std::to_string(nodes));
  for (const auto& [name, member] : task_counts) options.set(std::string(name), tasks.*member);
  for (const auto& [name, member] : gpu_counts)
    options.set(std::string(name), tasks.*member, gpu_prefix(facts));
  options.set("gres", facts.spelling.list(with_gpu_type(tasks.gres, facts.gpu_type)));
  options.set("mincpus",
              tasks.min_cores > 0 ? std::max(tasks.mincpus, tasks.min_cores * facts.cpus_per_core) : 0);
  if (tasks.cpus_are_cores) {
    if (facts.cpus_per_core > 1 && tasks.cpus_per_gpu == 0)
      options.set("cpus-per-task", std::max<std::int64_t>(tasks.cpus_per_task, 1) * facts.cpus_per_core);
    options.set("cpus-per-gpu", tasks.cpus_per_gpu * facts.cpus_per_core);
    options.set("mincpus", std::max(tasks.mincpus, tasks.min_cores) * facts.cpus_per_core);
  }
  ask_for_memory(options, tasks, facts);
  if (tasks.core_spec) options.set("core-spec", std::to_string(*tasks.core_spec));
  if (tasks.exclusive == Exclusive::node) options.flag("exclusive");
  if (tasks.exclusive > Exclusive::node) options.set("exclusive", std::string(to_word(tasks.exclusive)));
  if (tasks.overcommit) options.flag("overcommit");
  options.set("hint", tasks.hint);
}

void ask_for_whole_nodes(SbatchOptions& options, const ResourceTotals& totals, const Launch& launch,
                         const SbatchFacts& facts) {
  options.flag("exclusive");
  options.set("ntasks", launch.tasks);
  options.set("cpus-per-task", cpus_for(launch.cores_per_task, launch, facts));
  options.set("mincpus", cpus_for(totals.each(totals.cores), launch, facts));
  options.set("gres", facts.spelling.list(gres_on_each_node(totals, facts.gpu_type)));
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
  options.set("gpus", totals.gpus, gpu_prefix(facts));
  options.set("gres",
              facts.spelling.list(gres_on_each_node(
                  {.nodes = std::max<std::int64_t>(totals.nodes, 1), .gres = totals.gres}, facts.gpu_type)));
  const std::int64_t cpus = cpus_for(cores, launch, facts);
  if (launch.sbatch_options.contains("mem") || launch.sbatch_options.contains("mem-per-gpu")) return;
  options.set("mem-per-cpu", totals.memory_mb > 0 ? divide_up(totals.memory_mb, cpus) : facts.memory_per_cpu);
}

void pass_on(SbatchOptions& options, const BatchSubmission& submission, const SbatchFacts& facts) {
  const auto refuse = [](const std::string& name) {
    throw SiteError(fmt::format("the option {} is not passed on to sbatch", excerpt("--" + name)),
                    SiteError::Kind::final);
  };
  const BookedPart& part = submission.part;
  for (const auto& [name, value] : part.launch.sbatch_options) {
    // On a shared node, these would take more than the part has booked.
    const bool takes_more = part.demand.request.tasks && is_released_resource_option(name);
    if (!is_harmless_sbatch_option(name) || takes_more || (value.empty() && !may_have_no_value(name)))
      refuse(name);
    // In a reservation the nodes are chosen already, and Slurm would wait for better ones.
    if (name == "switches" && submission.is_placed()) continue;
    value.empty() ? options.flag(name) : options.set(name, value);
  }
  for (const auto& [name, value] : part.launch.extra_options) {
    if (std::ranges::count(facts.extra_options, name) == 0) refuse(name);
    options.set(name, value);
  }
}

}  // namespace

Amounts gres_on_each_node(const ResourceTotals& totals, const std::string& gpu_type) {
  Amounts gres;
  if (totals.gpus > 0) gres["gpu"] = totals.each(totals.gpus);
  for (const auto& [name, total] : totals.gres) gres[name] = totals.each(total);
  return with_gpu_type(gres, gpu_type);
}

std::string slurm_time(Time time) { return fmt::format("uts{}", time.time_since_epoch().count()); }

std::vector<std::string> sbatch_command(const BatchSubmission& submission, const std::string& tag,
                                        const SbatchFacts& facts) {
  const Launch& launch = submission.part.launch;
  const ResourceRequest& request = submission.part.demand.request;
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
  options.set("partition", request.partition);
  options.set("account", facts.account.empty() ? launch.account : facts.account);
  options.set("qos", launch.qos);
  options.set("ntasks-per-node", launch.tasks_per_node);
  options.set("exclude", submission.excluded_hosts);
  options.set("threads-per-core", request.threads_per_core);
  options.set("licenses", facts.spelling.list(request.licenses));
  if (request.tasks) {
    repeat_script_options(options, submission, facts);
  } else {
    options.set("nodes", submission.totals.nodes);
    (submission.totals.whole ? ask_for_whole_nodes : ask_for_cores)(options, submission.totals, launch,
                                                                    facts);
  }
  if (submission.is_placed()) {
    options.set("reservation",
                submission.reservation
                    ? reservation_name(tag, {*submission.reservation, submission.reservation_is_partial})
                    : submission.granted_reservation());
    // The job can have only the part's nodes. Naming them would change how Slurm counts a script's tasks.
    if (!request.tasks) options.set("nodelist", submission.part.grant.hosts);
    // No --deadline: backfill would then cut the job's limit to where the next reservation opens.
    options.set("begin", slurm_time(submission.begin));
  }
  pass_on(options, submission, facts);
  options.set("propagate", "NONE");  // sbatch's resource limits are the agent's, not the user's
  return options.command();
}

}  // namespace tutti::agent

#include "client/cli/dry_run.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "client/cli/terminal.hpp"
#include "core/formats/quantities.hpp"

namespace tutti::cli {
namespace {

template <class Items, class Describe>
std::string joined(const Items& items, std::string_view separator, Describe describe) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : separator).append(describe(item));
  return text;
}

std::string resource_text(const Resource& resource) {
  const auto& count = resource.count;
  const std::string amount = !resource.counts.empty() ? fmt::to_string(fmt::join(resource.counts, " or "))
                             : count.max > count.min  ? fmt::format("{}-{}", count.min, count.max)
                                                      : std::to_string(count.min);
  return fmt::format("{}{} {}{}{}", amount, resource.unit, resource.exclusive ? "whole " : "", resource.type,
                     resource.with.empty() ? "" : " of (" + joined(resource.with, ", ", resource_text) + ")");
}

std::string constraint_text(const Constraint& constraint) {
  using Op = Constraint::Op;
  if (!constraint.values.empty())
    return fmt::format("{} {}", to_word(constraint.op), fmt::join(constraint.values, ","));
  const auto terms = joined(constraint.terms, constraint.op == Op::any ? " or " : " and ", constraint_text);
  return (constraint.op == Op::negate ? "not " : "") +
         (constraint.terms.size() > 1 ? "(" + terms + ")" : terms);
}

std::string count_text(std::int64_t count) { return count == 0 ? "" : std::to_string(count); }

std::string amounts_text(const Amounts& amounts) {
  return joined(amounts, ",",
                [](const auto& amount) { return fmt::format("{}:{}", amount.first, amount.second); });
}

// The request in the options that a Slurm site is given.
std::string tasks_text(const ResourceRequest& request) {
  const TaskRequest& tasks = *request.tasks;
  std::string text;
  const auto add = [&](std::string_view option, const std::string& value) {
    if (!value.empty()) text += fmt::format(" --{}={}", option, value);
  };
  const auto add_memory = [&](std::string_view option, std::int64_t megabytes) {
    add(option, megabytes > 0 ? fmt::format("{}M", megabytes) : "");
  };
  const Count& nodes = request.resources.front().count;
  if (tasks.names_nodes)
    add("nodes", count_text(nodes.min) + (nodes.max > nodes.min ? "-" + count_text(nodes.max) : ""));
  for (const auto& [option, member] : task_counts) add(option, count_text(tasks.*member));
  for (const auto& [option, member] : gpu_counts) add(option, count_text(tasks.*member));
  add("gres", amounts_text(tasks.gres));
  tasks.mem == 0 ? add("mem", "0") : add_memory("mem", tasks.mem.value_or(0));
  add_memory("mem-per-cpu", tasks.mem_per_cpu);
  add_memory("mem-per-gpu", tasks.mem_per_gpu);
  add("core-spec", tasks.core_spec ? std::to_string(*tasks.core_spec) : "");
  add("hint", tasks.hint);
  if (tasks.exclusive > Exclusive::node) add("exclusive", std::string(to_word(tasks.exclusive)));
  if (tasks.exclusive == Exclusive::node) text += " --exclusive";
  if (tasks.overcommit) text += " --overcommit";
  return text.empty() ? ""
                      : text.substr(1) +
                            (tasks.cpus_are_cores ? " (a CPU is a core)" : " (a CPU is a hardware thread)");
}

std::string warning_text(const WarningSignal& warning) {
  using enum WarningSignal::Target;
  return fmt::format("{}@{}{}", warning.signal, to_text(warning.before),
                     warning.target == batch_script ? ", to the script's shell"
                     : warning.target == steps      ? ", to the script's steps"
                                                    : "");
}

std::string restarts_text(const Restarts& restarts) {
  std::vector<std::string> causes;
  if (restarts.on_timeout) causes.emplace_back("the time limit");
  if (restarts.on_failure) causes.emplace_back("any failure");
  for (const int code : restarts.on_exit_codes) causes.push_back(fmt::format("exit code {}", code));
  return fmt::format("at most {}, after {}", restarts.max, fmt::join(causes, " or "));
}

std::string notify_text(const Notify& notify) {
  return fmt::format("{} when {}{}", notify.to.empty() ? "its owner" : notify.to,
                     joined(notify.when, " or ", to_word<Notify::When>),
                     notify.each_member ? ", for each member" : "");
}

void print_nonempty(std::string_view indent,
                    std::initializer_list<std::pair<std::string_view, std::string>> facts) {
  for (const auto& [name, text] : facts) {
    if (!text.empty()) print_line(fmt::format("{}{:15} {}", indent, name, text));
  }
}

void print_launch(std::string_view indent, const ClusterOverrides& settings) {
  const Launch& launch = settings.launch;
  print_nonempty(indent, {{"command", launch.command.empty() ? "" : fmt::format("{}", launch.command)},
                          {"script", launch.script.empty()
                                         ? ""
                                         : fmt::format("{} lines", std::ranges::count(launch.script, '\n'))},
                          {"arguments", launch.arguments.empty() ? "" : fmt::format("{}", launch.arguments)},
                          {"launch", launch.per_node ? "per-node" : ""},
                          {"partition", settings.partition},
                          {"reservation", settings.reservation},
                          {"account", launch.account},
                          {"qos", launch.qos},
                          {"image", launch.image},
                          {"tasks", count_text(launch.tasks)},
                          {"tasks-per-node", count_text(launch.tasks_per_node)},
                          {"cores-per-task", count_text(launch.cores_per_task)},
                          {"env", settings_text(launch.env)},
                          {"workdir", launch.has_own_folder ? "a fresh folder" : launch.workdir},
                          {"output", launch.output},
                          {"errors", launch.error_output},
                          {"sbatch options", settings_text(launch.sbatch_options)},
                          {"extra options", settings_text(launch.extra_options)}});
}

std::string split_text(const Split& split) {
  return fmt::format(
      "at least {} nodes on each of {} clusters", split.min_nodes,
      split.max_clusters == 0 ? "any number of" : fmt::format("at most {}", split.max_clusters));
}

std::string input_text(const Input& input) {
  if (input.source == Input::Source::job)
    return input.label() + (input.path.empty() ? "" : ", in " + input.path);
  const std::string place =
      input.from.empty() || input.from == "./" ? input.path : fmt::format("{} as {}", input.from, input.path);
  return input.source == Input::Source::url ? place : fmt::format("{} ({})", place, bytes_text(input.bytes));
}

void print_part_spec(const PartSpec& part) {
  print_line("part " + part.name);
  print_nonempty(
      "  ",
      {{"cluster", part.clusters.empty() ? "any" : fmt::format("{}", fmt::join(part.clusters, " or "))},
       {"resources", joined(part.request.resources, ", ", resource_text)},
       {"asked as", part.request.tasks ? tasks_text(part.request) : ""},
       {"gpu-type", fmt::to_string(fmt::join(part.request.gpu_types, " or "))},
       {"licenses", amounts_text(part.request.licenses)},
       {"threads-per-core", count_text(part.request.threads_per_core)},
       {"prefers", joined(part.features, ", ", [](const BackendFeature& feature) { return feature.name; })},
       {"nodes with", constraint_text(part.request.constraint)},
       {"split", part.split ? split_text(*part.split) : ""},
       {"offset", part.offset > Seconds{0} ? to_text(part.offset) : ""},
       {"duration", duration_text(part.duration)},
       {"inputs", joined(part.files.inputs, ", ", input_text)},
       {"outputs", fmt::to_string(fmt::join(part.files.outputs, ", "))},
       {"keep", fmt::to_string(fmt::join(part.files.keep, ", "))},
       {"serves", joined(part.serves, ", ",
                         [](const auto& service) {
                           return fmt::format("{} on port {}", service.first, service.second);
                         })},
       {"auxiliary", part.auxiliary ? "true" : ""}});
  print_launch("  ", {part.launch, part.request.partition, part.request.reservation});
  for (const auto& [cluster, overrides] : part.per_cluster) {
    print_line("  on " + cluster);
    print_launch("    ", overrides);
  }
}

}  // namespace

std::string settings_text(const Variables& settings) {
  return joined(settings, " ", [](const auto& setting) { return setting.first + "=" + setting.second; });
}

void print_job_spec(const JobSpec& job) {
  const auto moment = [](std::optional<Time> time) {
    return time ? fmt::format("{} ({} here)", to_text(*time), local_time_text(time)) : "";
  };
  const auto dependency = [](const Dependency& on) { return to_text(on); };
  print_line("job " + job.name);
  print_nonempty(
      "  ", {{"duration", job.duration ? to_text(*job.duration) : "the queue's default"},
             {"max-duration", duration_text(job.max_duration)},
             {"not-before", moment(job.not_before)},
             {"start", moment(job.start)},
             {"deadline", moment(job.deadline)},
             {"prefer", std::string(to_word(job.prefer))},
             {"queue", job.queue},
             {"bank", job.bank},
             {"priority", std::to_string(job.priority)},
             {"preemptible", job.preemptible ? "true" : ""},
             {"requeue", job.requeue ? "true" : ""},
             {"on-failure", std::string(to_word(job.on_failure))},
             {"idle-budget", job.idle_budget ? to_text(*job.idle_budget) : ""},
             {"signal", job.warning ? warning_text(*job.warning) : ""},
             {"dependency", joined(job.dependencies, ",", dependency)},
             {"array", job.array ? fmt::format("{} ({} member{})", to_text(*job.array), job.array->size(),
                                               job.array->size() == 1 ? "" : "s")
                                 : ""},
             {"labels", settings_text(job.labels)},
             {"late-start", job.late_start > Seconds{0} ? to_text(job.late_start) : ""},
             {"restarts", job.restarts ? restarts_text(*job.restarts) : ""},
             {"same-clusters", job.same_clusters ? "true" : ""},
             {"notify", job.notify ? notify_text(*job.notify) : ""}});
  for (const auto& part : job.parts) print_part_spec(part);
  for (const auto& link : job.links) {
    print_line(fmt::format("link between {} and {}", link.from, link.to));
    print_nonempty("  ", {{"bandwidth", link.bits_per_second > 0 ? bandwidth_text(link.bits_per_second) : ""},
                          {"max-latency",
                           link.max_latency
                               ? fmt::format("{:g}ms", static_cast<double>(link.max_latency->count()) / 1000)
                               : ""}});
  }
}

}  // namespace tutti::cli

#include "core/formats/job_part.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/exact_part.hpp"
#include "core/formats/job_file.hpp"
#include "core/formats/jobspec.hpp"
#include "core/formats/part_files.hpp"
#include "core/formats/part_size.hpp"
#include "core/formats/script.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::int64_t count_in(const Value& map, std::string_view key) {
  const auto* value = map.find(key);
  return value ? value->as_integer(1, largest_part_count) : 0;
}

// Reads a list, or one string in which `separator` divides the items.
std::vector<std::string> as_separated(const Value& value, char separator) {
  if (value.is_list()) return value.as_texts();
  std::vector<std::string> pieces;
  for (const auto piece : split(value.as_text(), separator)) {
    if (!trimmed(piece).empty()) pieces.emplace_back(trimmed(piece));
  }
  return pieces;
}

std::string read_named_file(const Value& name, const Submitter& submitter) {
  if (!submitter.is_remote)
    return parsed(name, [&](std::string_view) { return read_file(as_path(name), max_job_file_bytes); });
  if (const auto sent = submitter.files.find(name.as_text()); sent != submitter.files.end())
    return sent->second;
  throw FileNotSent(fmt::format("{}: the broker cannot read your file {}; put what it holds under `{}`",
                                name.place(), excerpt(name.text), name.key),
                    name.text);
}

JobSpec read_included(const Value& entry, const Submitter& submitter, std::vector<std::string>& notes) {
  const auto* script = entry.find("script");
  const auto* jobspec = entry.find("jobspec");
  if (script && (jobspec || entry.find("command")))
    script->fail("a part with a script has no command or jobspec; keep one");
  if (script) {
    const auto* workdir = entry.find("workdir");
    const bool is_inline = script->as_text().find('\n') != std::string::npos;
    JobSpec job = read_script(is_inline ? script->text : read_named_file(*script, submitter),
                              is_inline ? script->place() : as_path(*script).string(), submitter, notes,
                              workdir ? workdir->as_text() : "");
    if (job.parts.size() > 1)
      script->fail(
          "this script is a heterogeneous job; submit it by itself, or give each component a part and a "
          "script of its own");
    return job;
  }
  if (!jobspec) return {.parts = {{}}};
  for (const auto* key : {"nodes", "cores", "gpus", "gres", "memory-per-node"}) {
    if (entry.find(key))
      entry.at(key).fail(fmt::format("the jobspec already says what the part needs; remove {}", key));
  }
  return job_of_jobspec(jobspec->is_map()
                            ? read_jobspec(*jobspec)
                            : read_jobspec(read_named_file(*jobspec, submitter), as_path(*jobspec).string()));
}

void read_part_request(const Value& entry, PartSpec& part) {
  read_part_size(entry, part);
  if (const auto* properties = entry.find("requires")) {
    constrain(part.request, {.op = Constraint::Op::properties, .values = as_separated(*properties, ',')});
  }
  if (const auto* hosts = entry.find("hosts")) {
    for (const auto& list : hosts->as_one_or_more()) parsed(list, count_hosts);
    constrain(part.request, {.op = Constraint::Op::hostlist, .values = hosts->as_texts()});
  }
}

std::vector<std::string> read_command(const Value& command, const Value* shell) {
  if (command.is_map()) command.fail("command must be text or a list; put quotes around one that holds ': '");
  auto words = command.as_texts();
  if (command.is_scalar()) {
    if (trimmed(command.text).empty()) command.fail("command is empty");
    words = shell ? as_separated(*shell, ' ') : std::vector<std::string>{"sh"};
    if (words.empty()) shell->fail("shell is empty");
    words.insert(words.end(), {"-c", command.text});
  }
  const auto has_nul = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (std::ranges::any_of(words, has_nul)) command.fail("a command cannot hold a NUL character");
  return words;
}

void read_variables(const Value& env, Variables& variables) {
  for (const auto& variable : env.as_map()) {
    const auto value = variable.is_null() ? "" : variable.as_text();
    if (variable.key.empty() || variable.key.find('=') != std::string::npos ||
        (variable.key + value).find('\0') != std::string::npos) {
      variable.fail(
          fmt::format("{} cannot be an environment variable; write NAME: value", excerpt(variable.key)));
    }
    variables[variable.key] = value;
  }
}

// Returns `overrides`, changed by the keys of `entry` that say how to run. If `entry` has no command or no
// shell, the part's own is used.
ClusterOverrides read_overrides(const Value& entry, const Value& part, ClusterOverrides overrides) {
  auto& launch = overrides.launch;
  const auto inherited = [&](std::string_view key) {
    return entry.find(key) ? entry.find(key) : part.find(key);
  };
  if (const auto* command = inherited("command")) {
    launch.command = read_command(*command, inherited("shell"));
    launch.jobspec.clear();
    launch.script.clear();
  } else if (const auto* shell = entry.find("shell")) {
    shell->fail("shell applies only to a command; a script names its own on its first line");
  }
  for (const auto& [key, text] : {std::pair{"partition", &overrides.partition},
                                  {"reservation", &overrides.reservation},
                                  {"account", &launch.account},
                                  {"qos", &launch.qos},
                                  {"image", &launch.image},
                                  {"workdir", &launch.workdir},
                                  {"output", &launch.output}}) {
    if (const auto* value = entry.find(key)) *text = value->as_text();
  }
  if (const auto* image = entry.find("image")) {
    launch.image = trimmed(launch.image);
    if (!is_image_name(launch.image))
      image->fail("image is a container image's name, such as docker.io/library/python:3.12");
  }
  for (const auto& [key, count] :
       {std::pair{"tasks-per-node", &launch.tasks_per_node}, {"cores-per-task", &launch.cores_per_task}}) {
    if (entry.find(key)) *count = count_in(entry, key);
  }
  if (const auto* env = entry.find("env")) read_variables(*env, launch.env);
  if (const auto* how = entry.find("launch")) {
    launch.per_node = parsed(*how, [](std::string_view text) {
                        return parse_choice(text, word_list("once", "per-node"));
                      }) == 1;
  }
  return overrides;
}

void read_launch_settings(const Value& entry, PartSpec& part, JobSizeLimit& size_limit) {
  const auto own =
      read_overrides(entry, entry, {part.launch, part.request.partition, part.request.reservation});
  part.launch = own.launch;
  part.request.partition = own.partition;
  part.request.reservation = own.reservation;
  size_limit.add(part, entry);
  const auto* clusters = entry.find("per-cluster");
  if (!clusters) return;
  if (clusters->as_map().size() > 256) clusters->fail("per-cluster has at most 256 entries");
  for (const auto& cluster : clusters->items) {
    allow_keys(cluster, {"partition", "reservation", "account", "qos", "image", "command", "shell", "env",
                         "workdir", "output", "tasks-per-node", "cores-per-task", "launch"});
    size_limit.add(part.per_cluster[cluster.key] = read_overrides(cluster, entry, own), cluster);
  }
}

std::optional<Split> read_split(const Value& split) {
  if (split.is_scalar()) return split.as_bool() ? std::optional{Split{}} : std::nullopt;
  allow_keys(split, {"max-clusters", "min-nodes"});
  return Split{.max_clusters = count_in(split, "max-clusters"),
               .min_nodes = std::max<std::int64_t>(1, count_in(split, "min-nodes"))};
}

}  // namespace

JobSpec read_job_part(const Value& entry, const Submitter& submitter, std::vector<std::string>& notes,
                      JobSizeLimit& size_limit) {
  allow_keys(entry, {"name",
                     "cluster",
                     "nodes",
                     "cores",
                     "gpus",
                     "cores-per-node",
                     "gpus-per-node",
                     "memory-per-node",
                     "requires",
                     "hosts",
                     "partition",
                     "account",
                     "qos",
                     "image",
                     "tasks-per-node",
                     "cores-per-task",
                     "command",
                     "shell",
                     "env",
                     "workdir",
                     "output",
                     "auxiliary",
                     "jobspec",
                     "script",
                     "split",
                     "launch",
                     "per-cluster",
                     "offset",
                     "duration",
                     "gpu-type",
                     "gres",
                     "licenses",
                     "threads-per-core",
                     "reservation",
                     "inputs",
                     "outputs",
                     "keep",
                     "serves",
                     "exact"});
  auto job = read_included(entry, submitter, notes);
  auto& part = job.parts.front();
  if (const auto* clusters = entry.find("cluster")) {
    part.clusters = as_separated(*clusters, ',');
    if (part.clusters.empty()) clusters->fail("cluster is empty; leave it out to let any cluster serve");
  }
  read_part_request(entry, part);
  read_launch_settings(entry, part, size_limit);
  read_files_and_services(entry, part);
  if (const auto* offset = entry.find("offset")) part.offset = as_duration(*offset);
  if (const auto* duration = entry.find("duration")) part.duration = as_duration(*duration);
  if (const auto* auxiliary = entry.find("auxiliary")) part.auxiliary = auxiliary->as_bool();
  if (const auto* split = entry.find("split")) part.split = read_split(*split);
  if (const auto* exact = entry.find("exact")) part = with_exact_fields(part, *exact);
  return job;
}

}  // namespace tutti

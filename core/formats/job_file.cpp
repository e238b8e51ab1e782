#include "core/formats/job_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/campaign_keys.hpp"
#include "core/formats/dependencies.hpp"
#include "core/formats/job_part.hpp"
#include "core/formats/jobspec.hpp"
#include "core/formats/script.hpp"
#include "core/formats/timestamps.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

WarningSignal parse_warning(std::string_view text) {
  const auto at = text.find('@');
  if (at == std::string_view::npos)
    throw InputError("say how long before the end to send it, as in USR1@10m");
  WarningSignal warning{.before = parse_duration(text.substr(at + 1))};
  text = text.substr(0, at);
  if (const auto colon = text.find(':'); colon != std::string_view::npos) {
    warning.target = parse_word<WarningSignal::Target>(text.substr(0, colon));
    text.remove_prefix(colon + 1);
  }
  warning.signal = parse_signal(text);
  return warning;
}

LinkSpec read_job_link(const Value& entry) {
  allow_keys(entry, {"between", "bandwidth", "max-latency"});
  const auto ends = entry.at("between").as_texts();
  if (ends.size() != 2) entry.at("between").fail("between names two parts, as in [ocean, atmosphere]");
  LinkSpec link{.from = ends[0], .to = ends[1]};
  if (const auto* bandwidth = entry.find("bandwidth"))
    link.bits_per_second = parsed(*bandwidth, parse_bandwidth);
  if (const auto* latency = entry.find("max-latency")) link.max_latency = as_fine_duration(*latency);
  return link;
}

// Adds the one part of `included` to the job. Job-wide settings from the part's script or jobspec, such as a
// time limit, become defaults that the job file can override.
void add_part(JobSpec& job, JobSpec included) {
  auto& part = job.parts.emplace_back(std::move(included.parts.front()));
  if (const auto own = included.max_duration ? included.max_duration : included.duration) {
    job.duration = std::max(job.duration, std::optional{part.offset + part.duration.value_or(*own)});
  }
  job.not_before = std::max(job.not_before, included.not_before);
  if (included.deadline) job.deadline = std::min(job.deadline.value_or(never), *included.deadline);
  if (!job.warning) job.warning = included.warning;
  if (!job.array) job.array = included.array;
  if (!job.notify) job.notify = included.notify;
  job.priority = std::min(job.priority, included.priority);
  job.requeue = included.requeue && (job.requeue || job.parts.size() == 1);
}

void read_job_parts(const Value& parts, const Submitter& submitter, JobFile& file) {
  if (parts.as_list().size() > most_parts) parts.fail(fmt::format("a job has at most {} parts", most_parts));
  JobSizeLimit size_limit;
  for (const auto& entry : parts.items) {
    auto included = read_job_part(entry, submitter, file.notes, size_limit);
    const auto* name = entry.find("name");
    included.parts.front().name = name ? name->as_text() : fmt::format("part{}", file.job.parts.size());
    add_part(file.job, std::move(included));
  }
}

void read_job_times(const Value& document, Instant now, JobSpec& job) {
  if (const auto* value = document.find("duration")) job.duration = as_optional_limit(*value);
  if (const auto* value = document.find("max-duration")) job.max_duration = as_duration(*value);
  const auto read_time = [&](std::string_view key, std::optional<Time>& time, WhichDay which) {
    if (const auto* value = document.find(key))
      time = parsed(*value, [&](std::string_view text) { return parse_time(text, now, which); });
  };
  read_time("not-before", job.not_before, {});
  read_time("start", job.start, {});
  read_time("deadline", job.deadline, WhichDay::after(job.start ? job.start : job.not_before));
}

void read_job_policy(const Value& document, JobSpec& job) {
  for (const auto& [key, text] : {std::pair{"name", &job.name}, {"queue", &job.queue}, {"bank", &job.bank}}) {
    if (const auto* value = document.find(key)) *text = value->as_text();
  }
  for (const auto& [key, flag] : {std::pair{"preemptible", &job.preemptible}, {"requeue", &job.requeue}}) {
    if (const auto* value = document.find(key)) *flag = value->as_bool();
  }
  if (const auto* value = document.find("priority"))
    job.priority = static_cast<int>(value->as_integer(held_priority, highest_priority));
  if (const auto* value = document.find("prefer")) job.prefer = as_word<Preference>(*value);
  if (const auto* value = document.find("on-failure")) job.on_failure = as_word<OnFailure>(*value);
  if (const auto* value = document.find("idle-budget")) job.idle_budget = parsed(*value, parse_idle_budget);
  if (const auto* value = document.find("signal")) job.warning = parsed(*value, parse_warning);
  if (const auto* value = document.find("dependency")) {
    for (const auto& term : value->as_one_or_more()) {
      std::ranges::copy(parsed(term, parse_dependencies_or_none), std::back_inserter(job.dependencies));
    }
  }
  read_campaign_keys(document, job);
}

void override_launch(const PartOverrides& overrides, Launch& launch) {
  for (const auto& [name, value] : overrides.env) launch.env[name] = value;
  if (!overrides.workdir.empty()) launch.workdir = overrides.workdir;
  if (!overrides.arguments.empty() && !launch.script.empty()) launch.arguments = overrides.arguments;
  launch.is_allocation = overrides.allocates && launch.command.empty() && launch.script.empty();
}

void override_parts(const PartOverrides& overrides, const Value& document, JobFile& file) {
  const auto has_script = [](const PartSpec& part) { return !part.launch.script.empty(); };
  if (!overrides.arguments.empty() && std::ranges::none_of(file.job.parts, has_script))
    document.fail("--arg is for a script, and no part has one; add the argument to the part's command");
  JobSizeLimit size_limit;
  for (PartSpec& part : file.job.parts) {
    if (!overrides.clusters.empty()) part.clusters = overrides.clusters;
    override_launch(overrides, part.launch);
    if (overrides.sends_current_folder)
      part.files.inputs.insert(part.files.inputs.begin(), current_folder_input());
    for (const std::string& pattern : overrides.outputs) part.files.outputs.push_back(normal_path(pattern));
    size_limit.add(part, document);
    for (auto& [cluster, entry] : part.per_cluster) {
      override_launch(overrides, entry.launch);
      size_limit.add(entry, document);
    }
  }
  const auto starts_at_home = [&](const PartSpec& part) { return has_script(part) && part.files.empty(); };
  if (overrides.workdir.empty() && std::ranges::any_of(file.job.parts, starts_at_home)) return;
  std::erase_if(file.notes,
                [](const std::string& note) { return note.find(home_folder_note) != std::string::npos; });
}

const Value& source_of_error(const JobSpecError& problem, const Value& document, const Value& overrides) {
  const Value* map = overrides.find(problem.key) && !problem.part ? &overrides : &document;
  if (problem.part && document.find("parts")) map = &document.at("parts").items.at(*problem.part);
  if (problem.link) map = &document.at("links").items.at(*problem.link);
  return map->find(problem.key) ? map->at(problem.key) : *map;
}

JobFile finish_job(JobFile file, const Value& document, const JobContext& context) {
  read_job_times(context.overrides, context.submitter.now, file.job);
  read_job_policy(context.overrides, file.job);
  override_parts(context.parts, document, file);
  add_implied_settings(file.job);
  if (const auto problem = find_spec_error(file.job))
    source_of_error(*problem, document, context.overrides).fail(problem->text);
  return file;
}

}  // namespace

Input current_folder_input() { return {.path = ".", .from = "./"}; }

JobSpec with_overrides(JobSpec job, const JobContext& context) {
  const Value& overrides = context.overrides;
  if (overrides.find("dependency")) job.dependencies.clear();
  if (overrides.find("start")) job.not_before.reset();
  if (overrides.find("not-before")) std::tie(job.start, job.late_start) = std::pair(std::nullopt, Seconds{0});
  JobContext as_it_was = context;
  as_it_was.parts.allocates = true;
  const Value origin{.kind = Value::Kind::map, .origin = std::make_shared<const std::string>("the rerun")};
  return finish_job({std::move(job)}, origin, as_it_was).job;
}

JobFile read_job(const Value& document, const JobContext& context) {
  if (!document.is_map())
    document.fail(
        "this is not a job file, a Flux jobspec or a script; a job file has `duration` and `parts`");
  if (looks_like_jobspec(document)) {
    return finish_job({.job = job_of_jobspec(read_jobspec(document)), .plain_jobspec = true}, document,
                      context);
  }
  allow_keys(document, {"version",    "name",        "duration", "max-duration",  "not-before",
                        "deadline",   "start",       "prefer",   "queue",         "bank",
                        "priority",   "preemptible", "requeue",  "on-failure",    "signal",
                        "dependency", "parts",       "links",    "idle-budget",   "array",
                        "labels",     "late-start",  "restarts", "same-clusters", "notify"});
  if (const auto* version = document.find("version"); version && version->as_integer() != 1) {
    version->fail(fmt::format("version {} is not known; this program reads version 1", version->text));
  }
  JobFile file;
  read_job_parts(document.at("parts"), context.submitter, file);
  read_job_times(document, context.submitter.now, file.job);
  read_job_policy(document, file.job);
  if (const auto* links = document.find("links")) {
    for (const auto& entry : links->as_list()) file.job.links.push_back(read_job_link(entry));
  }
  return finish_job(std::move(file), document, context);
}

JobFile read_job(std::string_view text, std::string_view origin, const JobContext& context) {
  if (!looks_like_script(text)) return read_job(load_yaml(text, origin), context);
  JobFile file;
  file.job = read_script(text, origin, context.submitter, file.notes);
  return finish_job(std::move(file),
                    {.kind = Value::Kind::map, .origin = std::make_shared<const std::string>(origin)},
                    context);
}

JobFile read_job_file(const std::filesystem::path& path, const JobContext& context) {
  auto file = read_job(read_file(path, max_job_file_bytes), path.string(), context);
  if (file.job.name.empty()) file.job.name = path.stem();
  return file;
}

}  // namespace tutti

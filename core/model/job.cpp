#include "core/model/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>
#include <utility>

namespace tutti {
namespace {

constexpr std::size_t longest_name = 64;
constexpr std::size_t longest_job_name = 256;
constexpr std::size_t most_features = 64;
constexpr std::size_t most_labels = 32;
constexpr std::size_t longest_text = 256;  // of a label's value, and of the address to notify
constexpr std::int64_t largest_count = std::int64_t{1} << 40;

using MaybeError = std::optional<JobSpecError>;

template <class... Args>
JobSpecError spec_error(const char* key, fmt::format_string<Args...> text, Args&&... args) {
  return {.key = key, .text = fmt::format(text, std::forward<Args>(args)...)};
}

bool in_range(Seconds span, Seconds least) { return span >= least && span <= longest_span; }

bool counts_are_valid(const std::vector<Resource>& resources) {
  return std::ranges::all_of(resources, [](const Resource& resource) {
    const Count& count = resource.count;
    const bool advances = count.step == CountOperator::add ? count.operand >= 1 : count.operand >= 2;
    return count.min >= 1 && count.min <= largest_count && count.max >= count.min && advances &&
           resource.counts.size() <= most_listed_counts && counts_are_valid(resource.with);
  });
}

MaybeError error_in_times(const JobSpec& job) {
  for (const auto& [key, span] : {std::pair{"duration", job.duration}, {"max-duration", job.max_duration}}) {
    if (span && !in_range(*span, Seconds{1}))
      return spec_error(key, "{} must be at least 1s, and finite", key);
  }
  for (const auto& [key, time] :
       {std::pair{"not-before", job.not_before}, {"deadline", job.deadline}, {"start", job.start}}) {
    if (time && !in_range(time->time_since_epoch(), Seconds{0}))
      return spec_error(key, "{} is out of range", key);
  }
  if (job.start && job.not_before)
    return spec_error("start", "start and not-before exclude each other; keep one");
  if (job.start && job.restarts)
    return spec_error("restarts", "a job that restarts cannot have a fixed start; use not-before");
  if (job.late_start != Seconds{0} && !job.start)
    return spec_error("late-start", "late-start counts from a fixed start; give start");
  if (!in_range(job.late_start, Seconds{0}) || job.late_start >= job.duration.value_or(forever))
    return spec_error("late-start",
                      "late-start must be shorter than duration, since the job still ends on time");
  if (job.duration && job.max_duration && *job.max_duration < *job.duration) {
    return spec_error("max-duration", "max-duration ({}) is shorter than duration ({})",
                      to_text(*job.max_duration), to_text(*job.duration));
  }
  if (job.warning &&
      (!in_range(job.warning->before, Seconds{0}) || job.warning->signal.size() > longest_name))
    return spec_error("signal", "signal is out of range");
  return std::nullopt;
}

MaybeError error_in_split(const PartSpec& part) {
  const auto& resources = part.request.resources;
  if (resources.size() != 1 || resources[0].type != "node" || !resources[0].exclusive ||
      resources[0].count.min != resources[0].count.max) {
    return spec_error("split", "only a part that asks for `nodes` can be split");
  }
  if (part.split->min_nodes < 1 || part.split->max_clusters < 0)
    return spec_error("split", "split's counts start at 1");
  if (part.split->min_nodes > resources[0].count.min) {
    return spec_error("split", "the split cannot add up: min-nodes is {}, and the part has {} nodes",
                      part.split->min_nodes, resources[0].count.min);
  }
  return std::nullopt;
}

MaybeError error_in_part(const PartSpec& part) {
  if (!is_plain_name(part.name)) {
    return spec_error("name", "a part's name is 1 to {} letters, digits, '_' and '-'", longest_name);
  }
  if (part.request.resources.empty())
    return spec_error("nodes", "it asks for nothing; give nodes, cores or gpus");
  if (!counts_are_valid(part.request.resources)) return spec_error("nodes", "a count is out of range");
  if (const auto problem = find_request_error(part.request)) return spec_error("nodes", "{}", *problem);
  if (part.features.size() > most_features || part.launch.extra_options.size() > most_features)
    return spec_error("script", "it has over {} options that not every cluster takes", most_features);
  const auto is_long = [](const BackendFeature& feature) {
    return feature.name.size() + feature.backend.size() > 2 * longest_name;
  };
  if (std::ranges::any_of(part.features, is_long) ||
      !std::ranges::all_of(std::views::keys(part.launch.extra_options), is_plain_name))
    return spec_error("script", "the name of an option is too long, or malformed");
  if (part.launch.command.empty() && part.launch.script.empty() && !part.launch.is_allocation) {
    return spec_error("command",
                      "it has nothing to run; give command, script or jobspec, or use `tutti alloc`");
  }
  const auto has_proper_image = [](const ClusterOverrides& each) { return is_image_name(each.launch.image); };
  if (!is_image_name(part.launch.image) ||
      !std::ranges::all_of(std::views::values(part.per_cluster), has_proper_image))
    return spec_error("image", "image is not the name of a container image");
  if (part.launch.takes_input && (part.launch.per_node || part.split))
    return spec_error("launch", "--stdin needs a part that is launched once, on one cluster");
  if (const auto error = find_files_error(part.files))
    return JobSpecError{.key = error->first, .text = error->second};
  return part.split ? error_in_split(part) : std::nullopt;
}

MaybeError error_in_part_times(const PartSpec& part, std::optional<Seconds> job_duration) {
  if (!in_range(part.offset, Seconds{0})) return spec_error("offset", "offset is out of range");
  if (part.duration && !in_range(*part.duration, Seconds{1}))
    return spec_error("duration", "duration must be at least 1s");
  if (job_duration && part.offset >= *job_duration) {
    return spec_error("offset", "offset {} is at or past the job's end, {}", to_text(part.offset),
                      to_text(*job_duration));
  }
  if (job_duration && part.duration && part.offset + *part.duration > *job_duration) {
    return spec_error("duration", "offset {} and duration {} pass the job's end, {}", to_text(part.offset),
                      to_text(*part.duration), to_text(*job_duration));
  }
  return std::nullopt;
}

JobSpecError in_part(JobSpecError error, const JobSpec& job, std::size_t index) {
  error.part = index;
  error.text = fmt::format("part {}: {}", job.parts[index].name, error.text);
  return error;
}

// `variables` has those of the parts before this one.
MaybeError error_in_services(const PartSpec& part, std::set<std::string>& variables) {
  constexpr int highest_port = 65535;
  for (const auto& [name, port] : part.serves) {
    if (!is_plain_name(name) || port < 1 || port > highest_port)
      return spec_error("serves", "serves gives plain names to ports from 1 to {}, as in {{coupler: 5000}}",
                        highest_port);
    if (const std::string variable = service_variable(part.name, name); !variables.insert(variable).second)
      return spec_error("serves", "two services would share the variable {}; rename one", variable);
    if (variables.size() > most_services)
      return spec_error("serves", "a job has at most {} services", most_services);
  }
  return std::nullopt;
}

MaybeError error_in_parts(const JobSpec& job) {
  if (job.parts.empty() || job.parts.size() > most_parts)
    return spec_error("parts", "a job has 1 to {} parts", most_parts);
  std::set<std::string> names;
  std::set<std::string> services;
  for (std::size_t index = 0; index < job.parts.size(); ++index) {
    const PartSpec& part = job.parts[index];
    MaybeError found = error_in_part(part);
    if (!found) found = error_in_services(part, services);
    if (!found && part.launch.takes_input && (job.may_run_again() || job.array))
      found =
          spec_error("requeue", "--stdin cannot be sent twice, so it excludes requeue, restarts and array");
    if (!found && !names.insert(variable_name(part.name)).second) {
      found = spec_error("name", "another part has this name (letter case, '-' and '_' aside); rename one");
    }
    if (found) return in_part(*std::move(found), job, index);
  }
  if (std::ranges::all_of(job.parts, &PartSpec::auxiliary)) {
    return spec_error("parts", "every part is auxiliary, so the job would end at once");
  }
  return std::nullopt;
}

MaybeError error_in_link(const LinkSpec& link, const JobSpec& job) {
  for (const auto& name : {link.from, link.to}) {
    if (std::ranges::find(job.parts, name, &PartSpec::name) == job.parts.end()) {
      return spec_error("between", "a link names the part {}, which the job does not have", name);
    }
  }
  if (link.from == link.to && !std::ranges::find(job.parts, link.from, &PartSpec::name)->split) {
    return spec_error("between", "a link joins the part {} to itself, which needs it to be split", link.from);
  }
  if (link.bits_per_second < 0 || link.bits_per_second > std::int64_t{1} << 52) {
    return spec_error("bandwidth", "bandwidth is out of range");
  }
  return std::nullopt;
}

bool is_one_short_line(std::string_view text) {
  return text.size() <= longest_text &&
         std::ranges::none_of(text, [](unsigned char letter) { return std::iscntrl(letter) != 0; });
}

MaybeError error_in_labels(const Labels& labels) {
  if (labels.size() > most_labels) return spec_error("labels", "a job has at most {} labels", most_labels);
  for (const auto& [key, value] : labels) {
    std::string plain = key;
    std::ranges::replace_if(plain, [](char letter) { return letter == '.' || letter == '/'; }, '_');
    if (!is_plain_name(plain))
      return spec_error("labels", "a label's key is 1 to {} letters, digits, '_', '-', '.' and '/'",
                        longest_name);
    if (!is_one_short_line(value))
      return spec_error("labels", "the label {} must be one line of at most {} bytes", key, longest_text);
  }
  return std::nullopt;
}

MaybeError error_in_array(const JobSpec& job) {
  if (!job.array) return std::nullopt;
  if (!job.array->is_valid()) return spec_error("array", "array's indexes are out of range, or out of order");
  if (job.start && job.array->throttle > 0 && job.array->throttle < job.array->size())
    return spec_error("array",
                      "members that take turns cannot share a fixed start; use not-before, or no '%'");
  return std::nullopt;
}

MaybeError error_in_restarts(const Restarts& restarts) {
  const auto& codes = restarts.on_exit_codes;
  if (restarts.max < 0 || restarts.max > most_restarts)
    return spec_error("restarts", "a job restarts at most {} times", most_restarts);
  if (!codes.empty() && (*codes.begin() < 1 || *codes.rbegin() > highest_exit_code))
    return spec_error("restarts", "an exit code to restart on is from 1 to {}", highest_exit_code);
  return std::nullopt;
}

bool is_in_range(const IdleBudget& budget) {
  const Seconds time = budget.time.value_or(Seconds{0});
  return time >= Seconds{0} && time <= longest_span && budget.percent >= 0 &&
         budget.percent <= largest_idle_percent;
}

}  // namespace

Seconds IdleBudget::of(Seconds duration) const {
  return time.value_or(std::min(
      std::chrono::round<Seconds>(std::min(duration, longest_span) * (percent / 100)), longest_span));
}

std::string to_text(const IdleBudget& budget) {
  return budget.time ? to_text(*budget.time) : fmt::format("{:g}%", budget.percent);
}

std::string to_text(const Dependency& dependency) {
  return fmt::format("{}:{}{}", to_word(dependency.kind), dependency.job, dependency.whole_array ? "[]" : "");
}

bool Restarts::follow(const Outcome& outcome) const {
  if (outcome.ending != Ending::exited) return on_timeout && outcome.ending == Ending::timed_out;
  const int code = outcome.exit_code.value_or(0);
  return code != 0 && (on_failure || on_exit_codes.contains(code));
}

std::optional<JobSpecError> find_spec_error(const JobSpec& job) {
  if (job.name.size() > longest_job_name)
    return spec_error("name", "a job's name has at most {} bytes", longest_job_name);
  if (job.priority < held_priority || job.priority > highest_priority) {
    return spec_error("priority", "priority runs from {} to {}", held_priority, highest_priority);
  }
  if (job.dependencies.size() > most_dependencies) {
    return spec_error("dependency", "a job has at most {} dependencies", most_dependencies);
  }
  if (job.idle_budget && !is_in_range(*job.idle_budget))
    return spec_error("idle-budget", "idle-budget is a duration, or a share from 0% to {:g}%",
                      largest_idle_percent);
  if (job.links.size() > most_links) return spec_error("links", "a job has at most {} links", most_links);
  if (job.notify && !is_one_short_line(job.notify->to))
    return spec_error("notify", "whom to notify must be one line of at most {} bytes", longest_text);
  if (auto found = error_in_labels(job.labels)) return found;
  if (auto found = error_in_array(job)) return found;
  if (auto found = job.restarts ? error_in_restarts(*job.restarts) : std::nullopt) return found;
  if (auto found = error_in_parts(job)) return found;
  if (auto found = find_timing_error(job)) return found;
  for (std::size_t index = 0; index < job.links.size(); ++index) {
    if (auto found = error_in_link(job.links[index], job)) {
      found->link = index;
      return found;
    }
  }
  return std::nullopt;
}

std::optional<JobSpecError> find_timing_error(const JobSpec& job) {
  if (auto found = error_in_times(job)) return found;
  for (std::size_t index = 0; index < job.parts.size(); ++index) {
    if (auto found = error_in_part_times(job.parts[index], job.duration))
      return in_part(*std::move(found), job, index);
  }
  return std::nullopt;
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= longest_name && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
}

std::string variable_name(std::string_view part) {
  std::string name;
  for (const unsigned char letter : part) {
    name += letter == '-' || letter == '.' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return name;
}

std::string service_variable(std::string_view part, std::string_view service) {
  return fmt::format("TUTTI_SERVICE_{}_{}", variable_name(part), variable_name(service));
}

void add_implied_settings(JobSpec& job) {
  const bool has_services =
      std::ranges::any_of(job.parts, [](const PartSpec& part) { return !part.serves.empty(); });
  const bool states_dependencies = !job.dependencies.empty();
  for (PartSpec& part : job.parts) {
    part.uses_services = has_services;
    const auto choose_folder = [&](Launch& launch) {
      launch.has_own_folder = !part.files.empty() && launch.workdir.empty();
    };
    choose_folder(part.launch);
    for (auto& [cluster, overrides] : part.per_cluster) choose_folder(overrides.launch);
    for (const Input& input : part.files.inputs) {
      // An array's failed members may have been run again, and the job then depends on their rerun instead.
      if (input.whole_array && states_dependencies) continue;
      const Dependency needed{Dependency::Kind::afterok, input.job, input.whole_array};
      if (input.source == Input::Source::job && job.dependencies.size() <= most_dependencies &&
          std::ranges::count(job.dependencies, needed) == 0)
        job.dependencies.push_back(needed);
    }
  }
}

}  // namespace tutti

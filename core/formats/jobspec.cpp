#include "core/formats/jobspec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/formats/json.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

constexpr std::size_t max_jobspec_resources = 1000;
constexpr std::size_t max_resource_depth = 16;
constexpr std::size_t max_constraint_values = 10'000;
constexpr std::int64_t max_jobspec_tasks = 1'000'000'000;  // so that no product of two counts can wrap

CountOperator step_of(const Value& place, std::string_view word) {
  const auto step = from_word<CountOperator>(word);
  if (!step) place.fail(fmt::format("a count's operator must be +, * or ^, but is {}", excerpt(word)));
  return *step;
}

// Reads the ranges of RFC 45, such as "2-8", "2+" and "2-64:2:*".
Count count_from_text(const Value& value) {
  auto text = trimmed(value.text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const auto number = [&](std::string_view digits) {
    const auto parsed = parse_digits(digits);
    if (!parsed || *parsed < 1 || *parsed > largest_amount) {
      value.fail(fmt::format("'count' must be a whole number from 1 to {} or a range such as 2-8, but is {}",
                             largest_amount, excerpt(value.text)));
    }
    return *parsed;
  };
  const auto fields = split(text, ':');
  if (fields.empty() || fields.size() > 3) number({});
  const auto bounds = fields.front();
  const auto cut = bounds.ends_with('+') ? bounds.size() - 1 : bounds.find('-');
  Count count{number(bounds.substr(0, cut))};
  if (cut != std::string_view::npos)
    count.max = bounds[cut] == '+' ? largest_amount : number(bounds.substr(cut + 1));
  if (fields.size() > 1) count.operand = number(fields[1]);
  if (fields.size() > 2) count.step = step_of(value, fields[2]);
  return count;
}

Count count_from_map(const Value& value) {
  allow_keys(value, {"min", "max", "operator", "operand"});
  Count count{.min = value.at("min").as_integer(1, largest_amount), .max = largest_amount};
  if (const auto* max = value.find("max")) count.max = std::min(max->as_integer(1), largest_amount);
  if (const auto* step = value.find("operator")) count.step = step_of(*step, step->as_text());
  if (const auto* operand = value.find("operand")) count.operand = operand->as_integer(1, largest_amount);
  return count;
}

Count read_count(const Value& value) {
  if (!value.is_map() && !value.quoted && value.text.find_first_of("+-", 1) == std::string::npos) {
    return {value.as_integer(1, largest_amount)};
  }
  const Count count = value.is_map() ? count_from_map(value) : count_from_text(value);
  if (count.max < count.min) value.fail("a count's max must not be below its min");
  if (count.step != CountOperator::add && count.operand < 2)
    value.fail("a count that grows by * or ^ needs an operand of 2 or more");
  if (count.step == CountOperator::power && count.min < 2)
    value.fail("a count that grows by ^ needs a min of 2 or more");
  return count;
}

// Reads a count that is a list, or an id set such as "2,4,8-10". Returns nothing for any other count.
std::vector<std::int64_t> read_listed_counts(const Value& value) {
  std::set<std::int64_t> counts;
  const auto add = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t count = first; count <= last; ++count) {
      counts.insert(count);
      if (counts.size() > most_listed_counts)
        value.fail(fmt::format("a count may list {} values at most", most_listed_counts));
    }
  };
  if (value.is_list()) {
    for (const Value& item : value.items) add(item.as_integer(1, largest_amount), item.as_integer());
    if (counts.empty()) value.fail("'count' is an empty list; list the counts that will do");
  } else if (value.text.find(',') != std::string::npos) {
    for (const auto [first, last] : parsed(value, parse_id_ranges)) add(first, last);
    if (counts.contains(0)) value.fail("a count must be 1 or more");
  }
  return {counts.begin(), counts.end()};
}

class RequestReader {
 public:
  std::vector<Resource> resources(const Value& list, std::size_t depth = 1) {
    if (depth > max_resource_depth)
      list.fail(fmt::format("resources are nested more than {} deep", max_resource_depth));
    std::vector<Resource> all;
    for (const auto& item : list.as_list()) all.push_back(resource(item, depth));
    return all;
  }

  // The members of a map must all hold.
  Constraint constraint(const Value& map) {
    allow_keys(map, words(Constraint::Op{}));
    Constraint all;
    for (const auto& member : map.as_map()) all.terms.push_back(operation(member));
    return all.terms.size() == 1 ? std::move(all.terms.front()) : std::move(all);
  }

 private:
  Resource resource(const Value& map, std::size_t depth) {
    if (++resources_ > max_jobspec_resources)
      map.fail(fmt::format("a jobspec may list {} resources at most", max_jobspec_resources));
    allow_keys(map, {"type", "count", "with", "label", "exclusive", "unit", "id"});
    Resource read{.type = lower_case(trimmed(map.at("type").as_text())),
                  .counts = read_listed_counts(map.at("count"))};
    if (read.counts.empty()) {
      read.count = read_count(map.at("count"));
    } else {
      const std::int64_t step = std::max<std::int64_t>(read.counts.back() - read.counts.front(), 1);
      read.count = {read.counts.front(), read.counts.back(), CountOperator::add, step};
    }
    if (const auto* id = map.find("id"))
      id->fail("a resource cannot be chosen by 'id'; use a hostlist or ranks constraint");
    if (const auto* exclusive = map.find("exclusive")) read.exclusive = exclusive->as_bool();
    if (const auto* unit = map.find("unit")) read.unit = unit->as_text();
    if (const auto* with = map.find("with")) read.with = resources(*with, depth + 1);
    if (read.type == "slot" && read.with.empty())
      map.fail("a slot needs 'with': the resources that are in it");
    return read;
  }

  Constraint operation(const Value& member) {
    using Op = Constraint::Op;
    Constraint read{.op = *from_word<Op>(member.key)};
    const bool logical = read.op == Op::all || read.op == Op::any || read.op == Op::negate;
    for (const auto& item : member.is_scalar() && !logical ? std::span(&member, 1) : member.as_list()) {
      if (++values_ > max_constraint_values) {
        item.fail(fmt::format("constraints may have {} terms at most", max_constraint_values));
      }
      if (logical) {
        read.terms.push_back(constraint(item));
        continue;
      }
      if (read.op == Op::ranks) parsed(item, parse_id_ranges);
      if (read.op == Op::hostlist) hosts_ += parsed(item, count_hosts);
      if (hosts_ > most_hosts) {
        item.fail(fmt::format("constraints may name {} hosts at most", most_hosts));
      }
      read.values.push_back(item.as_text());
    }
    return read;
  }

  std::size_t resources_ = 0;
  std::size_t values_ = 0;
  std::size_t hosts_ = 0;
};

const Value* system_attributes(const Value& jobspec) {
  const auto* attributes = jobspec.find("attributes");
  return attributes != nullptr ? attributes->find("system") : nullptr;
}

Seconds jobspec_duration(const Value& value) {
  const bool is_number = value.text.find_first_not_of("0123456789.eE+-") == std::string::npos;
  if (!is_number) {
    const Seconds duration = as_duration(value, BareNumber::seconds);
    return duration >= forever ? Seconds{0} : duration;
  }
  const double seconds = value.as_number();
  if (seconds < 0 || seconds > static_cast<double>(longest_span.count())) {
    value.fail(fmt::format("'duration' must be from 0 to {} seconds, but is {}", longest_span.count(),
                           excerpt(value.text)));
  }
  return Seconds{static_cast<std::int64_t>(std::ceil(seconds))};
}

void read_first_task(const Value& tasks, FluxJobspec& jobspec) {
  if (tasks.as_list().empty()) return;
  const Value& task = tasks.items.front();
  jobspec.command = task.at("command").as_texts();
  const auto* count = task.find("count");
  if (const auto* total = count != nullptr ? count->find("total") : nullptr) {
    jobspec.total_tasks = total->as_integer(1, largest_amount);
    return;
  }
  const auto* per_slot = count != nullptr ? count->find("per_slot") : nullptr;
  jobspec.tasks_per_slot = per_slot != nullptr ? per_slot->as_integer(1, largest_amount) : 1;
}

void read_system(const Value& system, FluxJobspec& jobspec) {
  const auto text_of = [](const Value* map, std::string_view key) {
    const auto* member = map != nullptr ? map->find(key) : nullptr;
    return member != nullptr ? member->as_text() : "";
  };
  jobspec.cwd = text_of(&system, "cwd");
  jobspec.queue = text_of(&system, "queue");
  jobspec.bank = text_of(&system, "bank");
  jobspec.name = text_of(system.find("job"), "name");
  if (const auto* environment = system.find("environment")) {
    for (const auto& variable : environment->as_map()) {
      if (!variable.is_null()) jobspec.environment[variable.key] = variable.as_text();
    }
  }
}

// Sets the number of tasks and the cores for each, for launchers that cannot read a jobspec as Flux does.
// Returns whether a slot was found.
bool count_tasks(const FluxJobspec& jobspec, const std::vector<Resource>& resources, std::int64_t copies,
                 Launch& launch) {
  return std::ranges::any_of(resources, [&](const Resource& resource) {
    const auto count = std::min(copies * std::min(resource.count.min, max_jobspec_tasks), max_jobspec_tasks);
    if (resource.type != "slot") return count_tasks(jobspec, resource.with, count, launch);
    launch.tasks = jobspec.total_tasks > 0 ? jobspec.total_tasks
                                           : std::min(jobspec.tasks_per_slot, max_jobspec_tasks) * count;
    if (launch.tasks > 0)
      launch.cores_per_task =
          count * std::min(minimum_size_of({resource.with}).cores, std::int64_t{1} << 32) / launch.tasks;
    return true;
  });
}

}  // namespace

bool looks_like_jobspec(const Value& document) {
  return document.is_map() && document.find("resources") != nullptr && document.find("parts") == nullptr;
}

Requirement read_requirement(const Value& document) {
  RequestReader reader;
  const Value& resources = document.at("resources");
  Requirement requirement{.request = {.resources = reader.resources(resources)}};
  if (requirement.request.resources.empty()) resources.fail("'resources' must list at least one resource");
  if (const auto* system = system_attributes(document)) {
    if (const auto* duration = system->find("duration")) requirement.duration = jobspec_duration(*duration);
    if (const auto* constraints = system->find("constraints"))
      requirement.request.constraint = reader.constraint(*constraints);
  }
  return requirement;
}

FluxJobspec read_jobspec(const Value& document) {
  allow_keys(document, {"version", "resources", "tasks", "attributes"});
  auto [request, duration] = read_requirement(document);
  FluxJobspec jobspec{.request = std::move(request), .duration = duration, .json = to_json(document)};
  if (const auto* tasks = document.find("tasks")) read_first_task(*tasks, jobspec);
  if (const auto* system = system_attributes(document)) read_system(*system, jobspec);
  return jobspec;
}

FluxJobspec read_jobspec(std::string_view text, std::string_view origin) {
  return read_jobspec(load_yaml(text, origin));
}

JobSpec job_of_jobspec(const FluxJobspec& jobspec) {
  PartSpec part{.name = "main",
                .request = jobspec.request,
                .launch = {.command = jobspec.command,
                           .jobspec = jobspec.json,
                           .env = jobspec.environment,
                           .workdir = jobspec.cwd,
                           .account = jobspec.bank}};
  part.request.partition = jobspec.queue;
  count_tasks(jobspec, jobspec.request.resources, 1, part.launch);
  JobSpec job{.name = jobspec.name, .parts = {std::move(part)}};
  if (jobspec.duration > Seconds{0}) job.duration = jobspec.duration;
  return job;
}

}  // namespace tutti

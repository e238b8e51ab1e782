#include "core/requests/job_changes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats/dependencies.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti {
namespace {

std::vector<JobId> unfinished_ids(const std::vector<JobView>& jobs) {
  std::vector<JobId> ids;
  for (const JobView& job : jobs) {
    if (!is_final(job.state)) ids.push_back(job.id);
  }
  return ids;
}

std::vector<Dependency> parse_new_dependencies(std::string_view text) {
  if (trimmed(text).empty()) throw InputError("write it like afterok:41, or `none` to wait for nothing");
  return parse_dependencies_or_none(text);
}

}  // namespace

JobChanges change_each(client::Requester& broker, const std::vector<JobId>& ids,
                       const RequestForJob& request_for) {
  constexpr std::size_t most_notices = 20;
  std::vector<client::RequestBody> requests;
  std::ranges::transform(ids, std::back_inserter(requests), request_for);
  const bool cancels = !requests.empty() && std::holds_alternative<client::Cancel>(requests.front());

  JobChanges changes;
  std::vector<JobId>& affected = changes.done.affected;
  std::size_t notices = 0;
  broker.exchange_all(std::move(requests), [&](std::size_t index, const client::ReplyBody& reply) {
    const auto* refusal = std::get_if<client::Refusal>(&reply);
    const std::string& text = refusal ? refusal->text : std::get<client::Done>(reply).note;
    const std::string job = fmt::format("job {}", ids[index]);
    if (!text.empty() && ++notices <= most_notices)
      broker.notify(ids.size() == 1 || text.find(job) != std::string::npos ? text : job + ": " + text);
    if (refusal && !changes.refusal) changes.refusal = *refusal;
    // The broker adds a note if it has left a job that was to be cancelled as it is.
    if (!refusal && (!cancels || text.empty())) affected.push_back(ids[index]);
  });
  if (notices > most_notices) broker.notify(fmt::format("and {} more such", notices - most_notices));
  if (changes.refusal && !affected.empty() && !cancels)
    broker.notify(fmt::format("changed the other {}", jobs_text(affected.size())));
  return changes;
}

JobChanges cancel_jobs(client::Requester& broker, const Arguments& arguments) {
  const client::ListJobs filter = required_job_filter(arguments);
  std::vector<JobId> ids;
  if (names_only_ids(filter) && !arguments.has("dry-run")) {
    for (const client::JobReference& each : filter.selector.jobs) ids.push_back(each.job);
  } else {
    ids = unfinished_ids(select_jobs(broker, filter));
    broker.notify(fmt::format("{} {}{}", arguments.has("dry-run") ? "would cancel" : "cancelling",
                              jobs_text(ids.size()),
                              ids.empty() && filter.own ? "; others' jobs need --user or --all-users" : ""));
    if (arguments.has("dry-run")) return {{.affected = ids}};
    // Otherwise the later jobs would start on what the earlier ones free, or fail for depending on them.
    std::ranges::reverse(ids);
  }
  return change_each(broker, ids, [&](JobId id) { return client::Cancel{id, filter.states}; });
}

std::vector<JobId> jobs_to_change(client::Requester& broker, std::string_view operand) {
  std::vector<JobId> ids = unfinished_ids(jobs_named(broker, operand));
  if (ids.empty()) throw client::RequestRefused({.text = excerpt(operand) + " has ended already"});
  return ids;
}

int parse_priority(std::string_view text) {
  const auto priority = parse_digits(text);
  if (!priority || *priority > highest_priority)
    throw InputError(fmt::format("a priority runs from 0 to {}", highest_priority));
  return static_cast<int>(*priority);
}

client::Update update_of(const Arguments& arguments) {
  const auto not_before = time_option(arguments, "not-before");
  const auto start = time_option(arguments, "start");
  return {.duration = duration_option(arguments, arguments.has("duration") ? "duration" : "time"),
          .not_before = not_before,
          .deadline = time_option(arguments, "deadline", WhichDay::after(start ? start : not_before)),
          .start = start,
          .dependencies = arguments.parsed("dependency", parse_new_dependencies)};
}

}  // namespace tutti

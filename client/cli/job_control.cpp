// The commands that change a job: cancel, priority and update.
#include <fmt/format.h>
#include <algorithm>

#include "client/cli/argument_values.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_selection.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/dependencies.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

// Sends one request for each job. Of many notices only the first few are
// printed.
ExitStatus change_each(client::BrokerClient& broker, const std::vector<JobId>& ids, bool json,
                       const std::function<client::RequestBody(JobId)>& request_for) {
  constexpr std::size_t most_notices = 20;
  std::vector<client::RequestBody> requests;
  std::ranges::transform(ids, std::back_inserter(requests), request_for);
  const bool cancels = !requests.empty() && std::holds_alternative<client::Cancel>(requests.front());

  client::Done done;
  auto status = ExitStatus::done;
  std::size_t notices = 0;
  broker.exchange_all(std::move(requests), [&](std::size_t index, const client::ReplyBody& reply) {
    const auto* refusal = std::get_if<client::Refusal>(&reply);
    const std::string& text = refusal ? refusal->text : std::get<client::Done>(reply).note;
    const std::string job = fmt::format("job {}", ids[index]);
    if (!text.empty() && ++notices <= most_notices)
      print_notice(ids.size() == 1 || text.find(job) != std::string::npos ? text : job + ": " + text);
    if (refusal) status = ExitStatus::refused;
    // The broker adds a note if it has left a job that was to be cancelled as it is.
    if (!refusal && (!cancels || text.empty())) done.affected.push_back(ids[index]);
  });
  if (notices > most_notices) print_notice(fmt::format("and {} more such", notices - most_notices));
  if (status != ExitStatus::done && !done.affected.empty() && !cancels)
    print_notice(fmt::format("changed the other {}", jobs_text(done.affected.size())));
  if (json) print_json(done);
  return status;
}

std::vector<JobId> unfinished_ids(const std::vector<JobView>& jobs) {
  std::vector<JobId> ids;
  for (const JobView& job : jobs) {
    if (!is_final(job.state)) ids.push_back(job.id);
  }
  return ids;
}

ExitStatus cancel_jobs(const Arguments& arguments) {
  const client::ListJobs filter = required_job_filter(arguments);
  auto broker = connect_to_broker(arguments);
  std::vector<JobId> ids;
  if (names_only_ids(filter) && !arguments.has("dry-run")) {
    for (const client::JobReference& each : filter.selector.jobs) ids.push_back(each.job);
  } else {
    ids = unfinished_ids(select_jobs(broker, filter));
    print_notice(fmt::format("{} {}{}", arguments.has("dry-run") ? "would cancel" : "cancelling",
                             jobs_text(ids.size()),
                             ids.empty() && filter.own ? "; others' jobs need --user or --all-users" : ""));
    if (arguments.has("dry-run")) {
      arguments.has("json") ? print_json(client::Done{.affected = ids})
                            : fmt::print("{}{}", fmt::join(ids, "\n"), ids.empty() ? "" : "\n");
      return ExitStatus::done;
    }
    // Otherwise the later jobs would start on what the earlier ones free, or fail for depending on them.
    std::ranges::reverse(ids);
  }
  return change_each(broker, ids, arguments.has("json"),
                     [&](JobId id) { return client::Cancel{id, filter.states}; });
}

// For a command whose first operand is a job or an array.
ExitStatus change_named(const Arguments& arguments,
                        const std::function<client::RequestBody(JobId)>& request_for) {
  const client::ListJobs filter = job_filter(arguments, std::span(arguments.operands).first(1));
  if (names_only_ids(filter)) return request_change(arguments, request_for(filter.selector.jobs.front().job));
  auto broker = connect_to_broker(arguments);
  const std::vector<JobId> ids = unfinished_ids(jobs_named(broker, arguments.operands[0]));
  if (ids.empty())
    throw CommandError(ExitStatus::refused, excerpt(arguments.operands[0]) + " has ended already");
  return change_each(broker, ids, arguments.has("json"), request_for);
}

ExitStatus set_priority(const Arguments& arguments) {
  const auto priority = parse_digits(arguments.operands[1]);
  if (!priority || *priority > highest_priority)
    throw InputError(fmt::format("a priority runs from 0 to {}", highest_priority));
  return change_named(arguments,
                      [&](JobId id) { return client::SetPriority{id, static_cast<int>(*priority)}; });
}

std::vector<Dependency> parse_new_dependencies(std::string_view text) {
  if (trimmed(text).empty()) throw InputError("write it like afterok:41, or `none` to wait for nothing");
  return lower_case(trimmed(text)) == "none" ? std::vector<Dependency>{} : parse_dependencies(text);
}

ExitStatus update_job(const Arguments& arguments) {
  const auto not_before = time_option(arguments, "not-before");
  const auto start = time_option(arguments, "start");
  const client::Update update{
      .duration = duration_option(arguments, arguments.has("duration") ? "duration" : "time"),
      .not_before = not_before,
      .deadline = time_option(arguments, "deadline", WhichDay::after(start ? start : not_before)),
      .start = start,
      .dependencies = arguments.parsed("dependency", parse_new_dependencies)};
  if (!update.changes_times() && !update.dependencies)
    throw InputError("say what to change: --duration, --not-before, --deadline, --start or --dependency");
  return change_named(arguments, [&](JobId id) {
    client::Update for_one = update;
    for_one.job = id;
    return for_one;
  });
}

}  // namespace

Command cancel_command() {
  return {.name = "tutti cancel",
          .operands = "[ID...]",
          .summary = "Cancel jobs on all of their clusters",
          .details =
              "Running parts get SIGTERM, and SIGKILL after the grace. ID[] is that job's whole array.\n"
              "Without ids, only your own jobs are chosen; others' are for an administrator to ask for.",
          .options = selector_options({user_selector(),
                                       all_users_selector(),
                                       {"dry-run", "", "only print the ids"},
                                       json_option(),
                                       config_option()}),
          .example = "tutti cancel 41 42\ntutti cancel -l study=storm --state pending",
          .run = cancel_jobs};
}

Command priority_command() {
  return {.name = "tutti priority",
          .operands = "ID N",
          .summary = "Change a job's priority, or hold it with 0",
          .details = "The default is 16. From 17 to 31 is for administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti priority 41 0",
          .run = set_priority};
}

Command update_command() {
  return {.name = "tutti update",
          .operands = "ID",
          .summary = "Change a waiting job's times or dependencies, or extend a running job",
          .details = "A running job is extended on all of its clusters or on none.",
          .options = {{"duration", "DURATION", "the new duration in all; a bare number is minutes"},
                      {"time", "DURATION", "the same", 't'},
                      {"not-before", "TIME", "start no earlier"},
                      {"deadline", "TIME", "have ended by then"},
                      {"start", "TIME", "start exactly then"},
                      {"dependency", "KIND:ID", "wait for these jobs instead, or for `none`"},
                      json_option(),
                      config_option()},
          .example = "tutti update 41 --duration 3h\ntutti update 41 --dependency 'afterok:250[]'",
          .run = update_job};
}

}  // namespace tutti::cli

// The commands that change a job: cancel, priority and update.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/requests/job_changes.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::cli {
namespace {

ExitStatus conclude(const JobChanges& changes, const Arguments& arguments) {
  const std::vector<JobId>& ids = changes.done.affected;
  if (arguments.has("json")) {
    print_json(changes.done);
  } else if (arguments.has("dry-run") && !ids.empty()) {
    fmt::print("{}\n", fmt::join(ids, "\n"));
  }
  return changes.refusal ? ExitStatus::refused : ExitStatus::done;
}

ExitStatus cancel(const Arguments& arguments) {
  auto broker = connect_to_broker(arguments);
  return conclude(cancel_jobs(broker, arguments), arguments);
}

// For a command whose first operand is a job or an array.
ExitStatus change_named(const Arguments& arguments, const RequestForJob& request_for) {
  const client::ListJobs filter = job_filter(arguments, std::span(arguments.operands).first(1));
  if (names_only_ids(filter)) return request_change(arguments, request_for(filter.selector.jobs.front().job));
  auto broker = connect_to_broker(arguments);
  return conclude(change_each(broker, jobs_to_change(broker, arguments.operands[0]), request_for), arguments);
}

ExitStatus set_priority(const Arguments& arguments) {
  const int priority = parse_priority(arguments.operands[1]);
  return change_named(arguments, [&](JobId id) { return client::SetPriority{id, priority}; });
}

ExitStatus update_job(const Arguments& arguments) {
  const client::Update update = update_of(arguments);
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
          .run = cancel};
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

// The commands that change a job: cancel, priority and update.
#include <fmt/format.h>

#include "client/cli/argument_values.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

ExitStatus cancel_jobs(const Arguments& arguments) {
  std::vector<client::RequestBody> requests;
  const auto ids = job_ids(arguments);
  requests.reserve(ids.size());
  for (const auto id : ids) requests.emplace_back(client::Cancel{id});
  client::Done done;
  auto status = ExitStatus::done;
  const auto on_reply = [&](std::size_t index, const client::ReplyBody& reply) {
    if (const auto* refusal = std::get_if<client::Refusal>(&reply)) {
      status = ExitStatus::refused;
      return print_notice(refusal->text);
    }
    // The broker adds a note if the job had ended already.
    const auto& [note, affected] = std::get<client::Done>(reply);
    if (!note.empty()) print_notice(note);
    if (note.empty() || !affected.empty()) done.affected.push_back(ids[index]);
  };
  connect_to_broker(arguments).exchange_all(std::move(requests), on_reply);
  if (arguments.has("json")) print_json(done);
  return status;
}

ExitStatus set_priority(const Arguments& arguments) {
  const auto priority = parse_digits(arguments.operands[1]);
  if (!priority || *priority > highest_priority)
    throw InputError(fmt::format("a priority runs from 0 to {}", highest_priority));
  return request_change(
      arguments, client::SetPriority{parse_job_id(arguments.operands[0]), static_cast<int>(*priority)});
}

ExitStatus update_job(const Arguments& arguments) {
  const auto not_before = time_option(arguments, "not-before");
  const auto start = time_option(arguments, "start");
  const client::Update update{
      .job = parse_job_id(arguments.operands[0]),
      .duration = duration_option(arguments, arguments.has("duration") ? "duration" : "time"),
      .not_before = not_before,
      .deadline = time_option(arguments, "deadline", WhichDay::after(start ? start : not_before)),
      .start = start};
  if (!update.duration && !update.not_before && !update.deadline && !update.start) {
    throw InputError("say what to change: --duration, --not-before, --deadline or --start");
  }
  return request_change(arguments, update);
}

}  // namespace

Command cancel_command() {
  return {.name = "tutti cancel",
          .operands = "ID...",
          .summary = "Cancel jobs on all of their clusters",
          .details = "Running parts get SIGTERM, and SIGKILL after the grace.",
          .options = {json_option(), config_option()},
          .example = "tutti cancel 41 42",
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
          .summary = "Change a waiting job's times, or extend a running job",
          .details = "A running job is extended on all of its clusters or on none.",
          .options = {{"duration", "DURATION", "the new duration in all; a bare number is minutes"},
                      {"time", "DURATION", "the same", 't'},
                      {"not-before", "TIME", "start no earlier"},
                      {"deadline", "TIME", "have ended by then"},
                      {"start", "TIME", "start exactly then"},
                      json_option(),
                      config_option()},
          .example = "tutti update 41 --duration 3h",
          .run = update_job};
}

}  // namespace tutti::cli

// Commands that ask the broker to change something, and report what it did.
#include <fmt/format.h>

#include "client/cli/commands.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/operands.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

ExitStatus carry_out(const Arguments& arguments, client::RequestBody request) {
  const auto done = Session(arguments).ask<client::Done>(std::move(request));
  if (!done.note.empty()) tell(done.note);
  if (arguments.has("json")) {
    print_json(done);
  } else if (!done.affected.empty()) {
    tell("the jobs affected:");
    for (const auto job : done.affected) fmt::print("{}\n", job);
  }
  return ExitStatus::done;
}

ExitStatus cancel_jobs(const Arguments& arguments) {
  std::vector<client::RequestBody> requests;
  const auto ids = job_ids(arguments);
  requests.reserve(ids.size());
  for (const auto id : ids) requests.emplace_back(client::Cancel{id});
  client::Done done;
  Session(arguments).exchange_all(std::move(requests),
                                  [&](std::size_t index, const client::ReplyBody& reply) {
                                    if (const auto* refusal = std::get_if<client::Refusal>(&reply))
                                      return tell(refusal->text);
                                    if (const auto& note = std::get<client::Done>(reply).note; !note.empty())
                                      tell(note);
                                    done.affected.push_back(ids[index]);
                                  });
  if (arguments.has("json")) print_json(done);
  return done.affected == ids ? ExitStatus::done : ExitStatus::refused;
}

ExitStatus set_priority(const Arguments& arguments) {
  const auto priority = parse_digits(arguments.operands[1]);
  if (!priority || *priority > highest_priority)
    throw InputError(fmt::format("a priority runs from 0 to {}", highest_priority));
  return carry_out(arguments,
                   client::SetPriority{parse_job_id(arguments.operands[0]), static_cast<int>(*priority)});
}

ExitStatus update_job(const Arguments& arguments) {
  const client::Update update{
      .job = parse_job_id(arguments.operands[0]),
      .duration = duration_option(arguments, arguments.has("duration") ? "duration" : "time"),
      .not_before = time_option(arguments, "not-before"),
      .deadline = time_option(arguments, "deadline"),
      .start = time_option(arguments, "start")};
  if (!update.duration && !update.not_before && !update.deadline && !update.start) {
    throw InputError("say what to change: --duration, --not-before, --deadline or --start");
  }
  return carry_out(arguments, update);
}

std::string hosts_operand(const Arguments& arguments) {
  auto hosts = optional_operand(arguments, 1);
  // An empty variable in a script must not drain a whole cluster.
  if (arguments.operands.size() > 1 && count_hosts(hosts) == 0)
    throw InputError("HOSTS is empty; leave it out to mean all");
  return hosts;
}

ExitStatus drain_hosts(const Arguments& arguments) {
  const client::Drain drain{.cluster = arguments.operands[0],
                            .hosts = hosts_operand(arguments),
                            .start = time_option(arguments, "start"),
                            .end = time_option(arguments, "end"),
                            .reason = arguments.text("reason"),
                            .dry_run = arguments.has("dry-run")};
  if (drain.end && drain.end <= drain.start) throw InputError("--end must be after --start");
  return carry_out(arguments, drain);
}

client::Role role_operand(const Arguments& arguments) {
  return parse_word<client::Role>(arguments.operands[0]);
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

Command drain_command() {
  return {.name = "tutti drain",
          .operands = "CLUSTER [HOSTS]",
          .summary = "Take hosts, or a whole cluster, out of service",
          .details =
              "Bookings on them move elsewhere. It prints the id of each job affected. For administrators.",
          .options = {{"start", "TIME", "from then; default now"},
                      {"end", "TIME", "until then; default until `tutti resume`"},
                      {"reason", "TEXT", "shown by `tutti clusters`"},
                      {"dry-run", "", "only list the jobs that it would affect"},
                      json_option(),
                      config_option()},
          .example = "tutti drain alpha 'alpha[0-3]' --start +2h --end +6h --reason firmware",
          .run = drain_hosts};
}

Command resume_command() {
  return {.name = "tutti resume",
          .operands = "CLUSTER [HOSTS]",
          .summary = "Return drained hosts to service",
          .details = "For administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti resume alpha 'alpha[0-3]'",
          .run = [](const Arguments& arguments) {
            return carry_out(arguments, client::Resume{arguments.operands[0], hosts_operand(arguments)});
          }};
}

Command reload_command() {
  return {.name = "tutti reload",
          .summary = "Make the broker read its configuration again",
          .details = "It takes the new one whole, or keeps the old one. For administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti reload",
          .run = [](const Arguments& arguments) { return carry_out(arguments, client::Reload{}); }};
}

Command recover_command() {
  return {.name = "tutti recover",
          .summary = "Resume scheduling after a backup was restored",
          .details = "It prints the id of each job that it had to end. For administrators.",
          .options = {{"force", "", "even though some clusters have not reported"},
                      json_option(),
                      config_option()},
          .example = "tutti recover",
          .run = [](const Arguments& arguments) {
            return carry_out(arguments, client::Recover{arguments.has("force")});
          }};
}

Command enroll_command() {
  return {
      .name = "tutti enroll",
      .operands = "user|cluster NAME KEY",
      .summary = "Admit a user or a cluster, at once",
      .details = "KEY is the public key that `tutti join` printed. For administrators.",
      .options = {{"administrator", "", "make the user an administrator"}, json_option(), config_option()},
      .example = "tutti enroll cluster gamma \"$(cat gamma.pub)\"",
      .run = [](const Arguments& arguments) {
        return carry_out(arguments, client::Enroll{role_operand(arguments), arguments.operands[1],
                                                   arguments.operands[2], arguments.has("administrator")});
      }};
}

Command revoke_command() {
  return {.name = "tutti revoke",
          .operands = "user|cluster NAME",
          .summary = "Shut a user or a cluster out, at once",
          .details = "A user's jobs stay until someone cancels them. For administrators.",
          .options = {json_option(), config_option()},
          .example = "tutti revoke user alice",
          .run = [](const Arguments& arguments) {
            return carry_out(arguments, client::Revoke{role_operand(arguments), arguments.operands[1]});
          }};
}

}  // namespace tutti::cli

// The commands that submit jobs: submit and run.
#include <random>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/job_output.hpp"
#include "client/cli/terminal.hpp"

namespace tutti::cli {
namespace {

std::string random_idempotency_key() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}", entropy(), entropy(), entropy());
}

std::vector<JobFile> load_jobs(const Arguments& arguments) {
  const auto context = job_context(arguments);
  std::vector<JobFile> files;
  files.reserve(arguments.operands.size());
  for (const auto& path : arguments.operands) files.push_back(load_job(path, context));
  return files;
}

ExitStatus print_dry_run(const std::vector<JobFile>& files, bool json) {
  std::vector<JobSpec> jobs;
  for (const auto& file : files) json ? jobs.push_back(file.job) : print_job_spec(file.job);
  if (json) jobs.size() == 1 ? print_json(jobs.front()) : print_json(jobs);
  return ExitStatus::done;
}

ExitStatus submit(const Arguments& arguments) {
  auto files = load_jobs(arguments);
  if (arguments.has("dry-run")) return print_dry_run(files, arguments.has("json"));

  auto broker = connect_to_broker(arguments);
  const auto key = arguments.text("key").empty() ? random_idempotency_key() : arguments.text("key");
  std::vector<client::RequestBody> requests;
  requests.reserve(files.size());
  for (auto& file : files) {
    requests.emplace_back(
        client::Submit{resolve_queue_and_bank(std::move(file), broker),
                       requests.empty() ? key : fmt::format("{}#{}", key, requests.size())});
  }

  std::vector<JobId> ids;
  auto status = ExitStatus::done;
  try {
    broker.exchange_all(std::move(requests), [&](std::size_t index, const client::ReplyBody& reply) {
      if (const auto* refusal = std::get_if<client::Refusal>(&reply)) {
        print_notice(fmt::format("{}: {}", arguments.operands[index], refusal->text));
        status = std::max(status, exit_status_of(refusal->kind));
        return;
      }
      ids.push_back(std::get<client::Accepted>(reply).job);
      if (!arguments.has("json")) fmt::print("{}\n", ids.back());
    });
  } catch (const client::BrokerUnreachable& error) {
    throw CommandError(ExitStatus::no_broker,
                       fmt::format("{} (repeat the command with --key {}, and no job will be made twice)",
                                   error.what(), key));
  }
  if (arguments.has("json")) print_json(ids);
  std::fflush(stdout);
  return arguments.has("wait") ? std::max(status, report_outcomes(broker.await_jobs(ids))) : status;
}

ExitStatus run_job(Arguments arguments) {
  const auto job = job_of_flags(run_command(), arguments);
  if (arguments.has("dry-run")) return print_dry_run({{job}}, arguments.has("json"));

  auto broker = connect_to_broker(arguments);
  catch_interrupts();
  const auto id = broker.ask<client::Accepted>(client::Submit{job, random_idempotency_key()}).job;
  JobView last;
  bool cancelled = false;
  const auto on_poll = [&](const JobView& seen) {
    if (interrupted() && !std::exchange(cancelled, true)) {
      broker.exchange(client::Cancel{id});
      print_notice(fmt::format("cancelling job {}; interrupt again to stop waiting", id));
    }
    const bool changed = seen.state != last.state || seen.reason_code != last.reason_code;
    const bool short_lived = seen.state == JobState::pending && (seen.reason_code == ReasonCode::queued ||
                                                                 seen.reason_code == ReasonCode::start_time);
    if (changed && !is_final(seen.state) && !short_lived) {
      print_notice(fmt::format("job {} is {}{}{}", id, to_word(seen.state), seen.reason.empty() ? "" : ": ",
                               seen.reason));
    }
    last = seen;
  };
  std::map<std::string, std::string> output;
  print_logs(broker, id,
             {.follow = true,
              .survive_refusal = true,
              .capture = arguments.has("json") ? &output : nullptr,
              .on_poll = on_poll});
  if (arguments.has("json")) print_json(report::JsonObject().add_fields(last).add("output", output));
  return report_outcomes({last});
}

Option dry_run_flag() { return {"dry-run", "", "only show how the job was read"}; }

}  // namespace

Command submit_command() {
  return {.name = "tutti submit",
          .operands = "FILE...",
          .summary = "Queue jobs, and print one id a line",
          .details =
              "A FILE is a job file, a Flux jobspec or an sbatch script; - is standard input.\n"
              "Options override the files. If any file is bad, none is submitted.",
          .options =
              job_flags(false, {{"wait", "", "wait until the jobs have ended"},
                                {"key", "KEY", "repeating the command with this key returns the same jobs"},
                                dry_run_flag(),
                                json_option(),
                                config_option()}),
          .example = "tutti submit --wait coupled.yaml",
          .run = submit};
}

Command run_command() {
  return {.name = "tutti run",
          .operands = "COMMAND...",
          .summary = "Run commands together, and show their output",
          .details =
              "A lone ':' starts the next part, with options of its own. Ctrl-C cancels the job.\n"
              "A command given as one word with spaces in it runs under sh.",
          .options = job_flags(true, {dry_run_flag(), json_option(), config_option()}),
          .example = "tutti run -t 2h --on alpha -N 64 ./ocean : --on beta -n 16 ./ice",
          .options_first = true,
          .run = run_job};
}

}  // namespace tutti::cli

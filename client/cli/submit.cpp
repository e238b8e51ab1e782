// The commands that submit jobs: submit, run and alloc.
#include <algorithm>
#include <cstdio>
#include <system_error>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/interactive.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/job_input.hpp"
#include "client/cli/job_output.hpp"
#include "client/cli/submission_report.hpp"
#include "client/cli/terminal.hpp"
#include "client/cli/uploads.hpp"
#include "core/net/loop.hpp"
#include "core/requests/submission.hpp"

namespace tutti::cli {
namespace {

// sbatch takes the words after a script as its arguments, where `submit` takes them as further files.
bool may_be_an_argument(const std::filesystem::path& word, const std::filesystem::path& first,
                        const JobFile& job) {
  const bool named_alike = word.has_extension() && word.extension() == first.extension();
  return !job.job.parts.front().launch.script.empty() && !named_alike;
}

std::vector<JobFile> load_jobs(const Arguments& arguments, bool allocates) {
  auto context = job_context(arguments);
  context.parts = part_overrides(arguments);
  context.parts.allocates = allocates;
  const auto& paths = arguments.operands;
  std::vector<JobFile> files;
  for (const auto& path : paths) {
    try {
      files.push_back(load_job(path, context));
    } catch (const InputError& error) {
      if (files.empty() || !may_be_an_argument(path, paths.front(), files.front())) throw;
      throw InputError(
          fmt::format("{}; if it is an argument for {}, write --arg {}", error.what(), paths.front(), path));
    }
  }
  return files;
}

ExitStatus print_dry_run(const std::vector<JobFile>& files, bool json) {
  std::vector<JobSpec> jobs;
  for (const auto& file : files) json ? jobs.push_back(file.job) : print_job_spec(file.job);
  if (json) jobs.size() == 1 ? print_json(jobs.front()) : print_json(jobs);
  return ExitStatus::done;
}

// `names` has each job's file, or an empty name for a job from flags.
ExitStatus submit_jobs(const Arguments& arguments, std::vector<JobFile> files,
                       const std::vector<std::string>& names) {
  Uploads uploads;
  for (std::size_t index = 0; index < files.size(); ++index) uploads.add(files[index].job, names[index]);
  if (arguments.has("dry-run"))
    return print_dry_run(files, arguments.has("json") || arguments.has("each-file"));

  const client::ClientSettings settings = client_settings(user_config(arguments));
  uploads.send(settings);
  client::BrokerClient broker(settings);
  Submission submission(broker, arguments.text("key"));
  for (std::size_t index = 0; index < files.size(); ++index)
    submission.add(names[index], resolve_queue_and_bank(std::move(files[index]), broker));

  catch_interrupts();
  broker.interrupt_when(interrupted);
  return conclude_submission(broker, submission, submission.send(), arguments);
}

ExitStatus submit(const Arguments& arguments) {
  return submit_jobs(arguments, load_jobs(arguments, false), arguments.operands);
}

ExitStatus allocate(Arguments arguments) {
  if (arguments.operands.empty() || sizes_a_part(arguments) || arguments.operands.front() == ":") {
    const JobSpec job = job_of_flags(alloc_command(), arguments);
    return submit_jobs(arguments, {{job}}, {""});
  }
  // Options after the file's name were taken for a command's.
  arguments.take_options(parse_arguments(alloc_command(), std::span(arguments.operands).subspan(1)));
  arguments.operands.resize(1);
  return submit_jobs(arguments, load_jobs(arguments, true), arguments.operands);
}

// An interrupt does not end the wait at once, because cancelling the job needs its id.
JobId submit_for_run(client::BrokerClient& broker, Submission& submission) {
  broker.interrupt_when(interrupted);
  auto doubt = submission.send();
  broker.interrupt_when({});
  if (doubt && interrupted()) {
    print_notice(fmt::format("waiting for the broker, to cancel the job that it may have under --key {}",
                             submission.key()));
    doubt = submission.send();
  }
  if (doubt) throw submission.unknown_outcome(*doubt);
  const auto& entry = submission.entries().front();
  if (entry.refusal) throw client::RequestRefused(*entry.refusal);
  return *entry.id;
}

bool is_short_lived(const JobView& job) {
  constexpr Seconds soon{2};
  if (job.reason_code == ReasonCode::staging && job.state != JobState::running)
    return net::wall_clock() < job.submitted + soon;
  return job.state == JobState::pending &&
         (job.reason_code == ReasonCode::queued || job.reason_code == ReasonCode::start_time);
}

// That of the first part that failed by itself, or else of one that was stopped. It is never 0.
ExitStatus exit_code_of_unlucky(const JobView& job) {
  for (const bool by_itself : {true, false}) {
    for (const PartView& part : job.parts) {
      if ((part.state == JobState::failed) == by_itself && part.state != JobState::completed &&
          part.exit_code > 0)
        return ExitStatus{*part.exit_code};
    }
  }
  return ExitStatus::refused;
}

// Prints the job's progress and output until it ends.
ExitStatus attach(client::BrokerClient& broker, JobId id, const Arguments& arguments) {
  const bool json = arguments.has("json");
  JobView last;
  JobView told;
  bool cancelled = false;
  const auto on_poll = [&](const JobView& seen) {
    if (interrupted() && !std::exchange(cancelled, true)) {
      broker.exchange(client::Cancel{id});
      print_notice(fmt::format("cancelling job {}; interrupt again to stop waiting", id));
    }
    const bool changed = seen.state != told.state || seen.reason_code != told.reason_code;
    if (changed && !is_final(seen.state) && !is_short_lived(seen)) {
      print_notice(fmt::format("job {} is {}{}{}", id, to_word(seen.state), seen.reason.empty() ? "" : ": ",
                               seen.reason));
      told = seen;
    }
    last = seen;
  };
  std::map<std::string, std::string> output;
  print_logs(
      broker, id,
      {.follow = true, .survive_refusal = true, .capture = json ? &output : nullptr, .on_poll = on_poll});
  if (json) {
    print_json(report::JsonObject().add_fields(last).add("output", output));
    flush_output();
  }
  const ExitStatus status = report_outcomes({last});
  return status != ExitStatus::done && arguments.has("exit-code") ? exit_code_of_unlucky(last) : status;
}

ExitStatus run_job(Arguments arguments) {
  auto job = job_of_flags(run_command(), arguments);
  if (job.array)
    throw InputError("--array: `tutti run` follows one job; give an array to `tutti submit --wait`");
  job.parts.front().launch.takes_input = arguments.has("stdin");
  if (const auto error = find_spec_error(job)) throw InputError(error->text);
  Uploads uploads;
  uploads.add(job, "");
  if (arguments.has("dry-run")) return print_dry_run({{job}}, arguments.has("json"));

  const client::ClientSettings settings = client_settings(user_config(arguments));
  uploads.send(settings);
  const std::string first_part = job.parts.front().name;
  client::BrokerClient broker(settings);
  Submission submission(broker, arguments.text("key"));
  submission.add("", std::move(job));
  catch_interrupts();
  const JobId id = submit_for_run(broker, submission);
  const std::jthread feeder =
      arguments.has("stdin") ? feed_standard_input(settings, id, first_part) : std::jthread();
  return submission.follow_up([&] { return attach(broker, id, arguments); });
}

Option here_flag() {
  return {"here", "", "send this folder as every part's input, less what .gitignore or .tuttiignore names"};
}

Option dry_run_flag() { return {"dry-run", "", "only show how the job was read"}; }

}  // namespace

Command submit_command() {
  return {.name = "tutti submit",
          .operands = "FILE...",
          .summary = "Queue jobs, and print one id a line",
          .details =
              "A FILE is a job file, a Flux jobspec, or an sbatch, Flux or PBS script; - is standard input.\n"
              "Options override the files. If any file is bad, none is submitted.",
          .options = job_flags(PartFlags::change,
                               {{"wait", "", "wait until the jobs have ended"},
                                here_flag(),
                                key_flag(),
                                {"each-file", "", "print JSON that gives each file's id, or why it has none"},
                                dry_run_flag(),
                                json_option(),
                                config_option()}),
          .other_options =
              "a part's resources go in the file, and each argument for the script itself after --arg",
          .example = "tutti submit --wait coupled.yaml\ntutti submit --on alpha -D . --arg input.dat run.sh",
          .run = submit};
}

Command run_command() {
  return {.name = "tutti run",
          .operands = "COMMAND...",
          .summary = "Run commands together, and show their output",
          .details =
              "A lone ':' starts the next part, with options of its own. Ctrl-C cancels the job.\n"
              "A command given as one word with spaces in it runs under sh.",
          .options =
              job_flags(PartFlags::describe, {here_flag(),
                                              {"stdin", "", "pass standard input on to the first part"},
                                              {"exit-code", "", "exit with the code of the part that failed"},
                                              key_flag(),
                                              dry_run_flag(),
                                              json_option(),
                                              config_option()}),
          .other_options = "`tutti submit` takes a job file or an sbatch script, which can say more",
          .example = "tutti run -t 2h --on alpha -N 64 ./ocean : --on beta -n 16 ./ice",
          .options_first = true,
          .run = run_job};
}

Command alloc_command() {
  return {.name = "tutti alloc",
          .operands = "[FILE...]",
          .summary = "Book resources to work in with `tutti exec`, and print the job's id",
          .details =
              "The job is a FILE, or is described as for `tutti run`. A part without a command holds its\n"
              "resources until the job's end or `tutti cancel`.",
          .options = job_flags(PartFlags::describe,
                               {here_flag(), key_flag(), dry_run_flag(), json_option(), config_option()}),
          .example = "tutti alloc -t 8h --part ocean --on alpha -N 4 : --part air --on beta -N 2",
          .options_first = true,
          .run = allocate};
}

}  // namespace tutti::cli

// The commands for the files that the broker keeps: fetch and files.
#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/progress_line.hpp"
#include "client/cli/terminal.hpp"
#include "client/session/stream_client.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_outputs.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::cli {
namespace {

std::vector<client::FetchedPart> fetch_job(client::BrokerClient& broker,
                                           const client::ClientSettings& settings,
                                           const stream::Fetch& request,
                                           const std::filesystem::path& folder) {
  const auto job = job_if_known(broker, request.job);
  auto parts = client::StreamClient(settings).fetch(request, folder, ProgressLine("fetching").hook());
  if (parts.empty()) throw CommandError(ExitStatus::refused, why_no_outputs(job, request.job, request.part));
  if (job && !is_final(job->state))
    print_notice(fmt::format("job {} has not ended, so there may be more", job->id));
  for (const std::string& lack : job ? lacks_of_last_attempt(*job) : std::vector<std::string>{})
    print_notice(lack);
  return parts;
}

// As for an input, a member that did not complete gives way to its latest rerun.
JobId latest_rerun_of(client::BrokerClient& broker, JobView job) {
  while (job.state != JobState::completed && job.resubmitted_as) {
    const JobId rerun = *job.resubmitted_as;
    job = job_if_known(broker, rerun).value_or(JobView{.id = rerun});
  }
  return job.id;
}

ExitStatus fetch_outputs(const Arguments& arguments) {
  const client::JobReference named = parse_job_references(arguments.operands[0]).front();
  const std::string part_name = optional_operand(arguments, 1);
  const std::filesystem::path folder =
      arguments.has("to") ? arguments.required("to") : fmt::format("tutti-{}", named.job);
  if (std::filesystem::exists(folder) && !std::filesystem::is_directory(folder))
    throw InputError(fmt::format("{} is not a folder; name another with --to", excerpt(folder.string())));
  const client::ClientSettings settings = client_settings(user_config(arguments));
  client::BrokerClient broker(settings);

  std::vector<client::FetchedPart> parts;
  auto status = ExitStatus::done;
  for (const JobView& job : jobs_named(broker, arguments.operands[0])) {
    try {
      const auto into = job.array ? folder / std::to_string(job.array->index) : folder;
      std::ranges::move(
          fetch_job(broker, settings, {job.array ? latest_rerun_of(broker, job) : job.id, part_name}, into),
          std::back_inserter(parts));
    } catch (const CommandError& error) {
      if (!job.array) throw;
      print_notice(fmt::format("{}: {}", member_text(job), error.what()));
      status = error.status();
    }
  }
  if (arguments.has("json")) {
    print_json(parts);
  } else {
    for (const auto& part : parts)
      print_line(fmt::format("{}: {} {}, {}", part.folder, part.files, part.files == 1 ? "file" : "files",
                             bytes_text(part.bytes)));
  }
  return status;
}

ExitStatus show_files(const Arguments& arguments) {
  stream::ShowFiles request{.prune = arguments.has("prune")};
  const client::ClientSettings settings = client_settings(user_config(arguments));
  const client::StreamClient streams(settings);
  client::BrokerClient broker(settings);
  for (const std::string& named : arguments.texts("remove")) {
    const std::vector<JobView> jobs = jobs_named(broker, named);
    std::ranges::copy(
        jobs.size() == 1 ? std::vector{jobs[0].id} : those_with_outputs(jobs, streams.show_files({})),
        std::back_inserter(request.remove));
  }
  const auto use = streams.show_files(request);
  if (arguments.has("json")) {
    print_json(use);
    return ExitStatus::done;
  }
  print_line(
      fmt::format("{} of your {} on the broker are used", bytes_text(use.bytes), bytes_text(use.quota)));
  std::vector<TableRow> rows{{"JOB", "OUTPUTS", "KEPT UNTIL"}};
  for (const auto& [job, bytes, expires] : use.outputs)
    rows.push_back({fmt::format("{}", job), bytes_text(bytes), local_time_text(expires)});
  if (rows.size() > 1) print_table(rows);
  return ExitStatus::done;
}

}  // namespace

Command fetch_command() {
  return {.name = "tutti fetch",
          .operands = "ID [PART]",
          .summary = "Bring a job's outputs to this host",
          .details =
              "Each part's go to DIR/PART, and replace files of the same names. A fetch that was cut goes on "
              "from there.\nFor ID[], each member's go to DIR/INDEX/PART; one that failed gives way to its "
              "rerun.",
          .options = {{"to", "DIR", "default tutti-ID"}, json_option(), config_option()},
          .example = "tutti fetch 42 ocean --to results",
          .run = fetch_outputs};
}

Command files_command() {
  return {.name = "tutti files",
          .summary = "Show your files on the broker, or make room there",
          .options = {{"prune", "", "remove the inputs that no unfinished job needs"},
                      {"remove", "ID", "remove that job's outputs too; may be repeated"},
                      json_option(),
                      config_option()},
          .example = "tutti files --remove 42",
          .run = show_files};
}

}  // namespace tutti::cli

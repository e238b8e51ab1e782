// The commands for the files that the broker keeps: fetch and files.
#include <algorithm>

#include "client/cli/argument_values.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/progress_line.hpp"
#include "client/cli/terminal.hpp"
#include "client/session/stream_client.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

std::optional<JobView> job_if_known(client::BrokerClient& broker, JobId id) {
  auto reply = broker.exchange(client::Show{id});
  auto* found = std::get_if<client::Jobs>(&reply);
  return found != nullptr ? std::optional{std::move(found->jobs.at(0))} : std::nullopt;
}

std::vector<std::string> lacks_of_last_attempt(const JobView& job) {
  std::vector<std::string> lacks;
  for (const Event& event : job.history) {
    if (event.state == JobState::starting) lacks.clear();
    if (event.lacks_outputs) lacks.push_back(event.text);
  }
  return lacks;
}

std::string why_nothing(const std::optional<JobView>& job, JobId id, const std::string& part) {
  if (!job) return fmt::format("there is no job {}", id);
  const auto is_named = [&](const PartView& each) {
    return each.name == part || each.name.starts_with(part + '.');
  };
  if (!part.empty() && std::ranges::none_of(job->parts, is_named))
    return fmt::format("job {} has no part {}", id, excerpt(part));
  if (!is_final(job->state))
    return fmt::format("job {0} is {1}, and has no outputs yet; `tutti wait {0}` waits for them", id,
                       to_word(job->state));
  if (const auto lacks = lacks_of_last_attempt(*job); !lacks.empty()) return lacks.back();
  if (!job->start) return fmt::format("job {} never ran, and so has no outputs", id);
  return fmt::format(
      "the broker has no outputs of job {}: it named none, or they have expired or been removed", id);
}

ExitStatus fetch_outputs(const Arguments& arguments) {
  const stream::Fetch request{parse_job_id(arguments.operands[0]), optional_operand(arguments, 1)};
  const std::string folder =
      arguments.has("to") ? arguments.required("to") : fmt::format("tutti-{}", request.job);
  if (std::filesystem::exists(folder) && !std::filesystem::is_directory(folder))
    throw InputError(fmt::format("{} is not a folder; name another with --to", excerpt(folder)));
  const client::ClientSettings settings = client_settings(user_config(arguments));
  client::BrokerClient broker(settings);
  const auto job = job_if_known(broker, request.job);
  const auto parts = client::StreamClient(settings).fetch(request, folder, ProgressLine("fetching").hook());
  if (parts.empty()) throw CommandError(ExitStatus::refused, why_nothing(job, request.job, request.part));

  if (job && !is_final(job->state))
    print_notice(fmt::format("job {} has not ended, so there may be more", job->id));
  for (const std::string& lack : job ? lacks_of_last_attempt(*job) : std::vector<std::string>{})
    print_notice(lack);
  if (arguments.has("json")) {
    print_json(parts);
  } else {
    for (const auto& part : parts)
      print_line(fmt::format("{}: {} {}, {}", part.folder, part.files, part.files == 1 ? "file" : "files",
                             bytes_text(part.bytes)));
  }
  return ExitStatus::done;
}

ExitStatus show_files(const Arguments& arguments) {
  stream::ShowFiles request{.prune = arguments.has("prune")};
  for (const std::string& id : arguments.texts("remove")) request.remove.push_back(parse_job_id(id));
  const auto use = client::StreamClient(client_settings(user_config(arguments))).show_files(request);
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
              "from there.",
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

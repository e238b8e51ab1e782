// The commands that look at one job or array: show and logs.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/job_list.hpp"
#include "client/cli/job_output.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/job_writer.hpp"
#include "core/formats/json.hpp"
#include "core/formats/value_readers.hpp"
#include "core/formats/yaml_writer.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"
#include "core/requests/part_log_reader.hpp"

namespace tutti::cli {
namespace {

std::string idling_text(const JobView& job) {
  const std::string idled = to_text(Seconds{job.idle_seconds});
  if (job.idle_budget_seconds)
    return fmt::format("{} of a budget of {}", idled, to_text(Seconds{*job.idle_budget_seconds}));
  return job.idle_seconds > 0 ? idled : "";
}

void print_placeholders(const JobView& job) {
  std::vector<TableRow> rows{
      {"PLACEHOLDER", "CLUSTER", "STATE", "PLACE IN QUEUE", "SITE'S ESTIMATE", "IDLED"}};
  for (const auto& part : job.parts) {
    if (!part.placeholder) continue;
    const auto& [state, position, estimated_start, idle_seconds] = *part.placeholder;
    rows.push_back({part.name, part.cluster, std::string(to_word(state)),
                    position ? std::to_string(*position) : "", local_time_text(estimated_start),
                    to_text(Seconds{idle_seconds})});
  }
  if (rows.size() == 1) return;
  print_line("");
  print_table(rows);
}

void print_job(const JobView& job) {
  std::vector<TableRow> facts{
      {"job", fmt::format("{} {}", job.id, job.name)},
      {"member", member_text(job)},
      {"labels", settings_text(job.labels)},
      {"state", std::string(to_word(job.state))},

      {"user", job.user},
      {"bank", job.bank},
      {"queue", job.queue},
      {"priority", std::to_string(job.priority)},
      {"attempt", std::to_string(job.attempt)},
      {"submitted", local_time_text(job.submitted)},
      {"start", local_time_text(job.start)},
      {"end", local_time_text(job.end)},
      {"finished", local_time_text(job.finished)},
      {"elapsed", job.elapsed_seconds ? to_text(Seconds{*job.elapsed_seconds}) : ""},
      {"idled", idling_text(job)},
      {"restarts", job.restarts > 0 ? std::to_string(job.restarts) : ""},
      {"resubmitted as", job.resubmitted_as ? fmt::format("{}", *job.resubmitted_as) : ""}};
  for (const auto& part : job.parts) {
    if (!part.reservation.empty())
      facts.push_back({"reservation", fmt::format("{}, for part {}", part.reservation, part.name)});
  }

  for (const auto& blocker : job.blockers) facts.push_back({"in the way", blocker.detail});
  if (job.blockers.empty() || !job.reason.starts_with(job.blockers.front().detail))
    facts.push_back({"reason", job.reason});
  std::erase_if(facts, [](const TableRow& fact) { return fact.back().empty(); });
  print_table(facts);

  std::vector<TableRow> parts{
      {"PART", "CLUSTER", "HOSTS", "STATE", "START", "END", "EXIT", "GUARANTEE", "NATIVE ID"}};
  for (const auto& part : job.parts) {
    parts.push_back({part.name, part.cluster, part.hosts, std::string(to_word(part.state)),
                     local_time_text(part.start), local_time_text(part.end),
                     part.exit_code ? std::to_string(*part.exit_code) : "",
                     std::string(part.guarantee ? to_word(*part.guarantee) : ""), part.native_id});
  }
  print_line("");
  print_table(parts);
  print_placeholders(job);

  std::vector<TableRow> history{{"TIME", "STATE", "EVENT"}};
  for (const auto& event : job.history) {
    history.push_back({local_time_text(std::chrono::floor<Seconds>(event.at)),
                       std::string(to_word(event.state)), event.text});
  }
  print_line("");
  print_table(history);
}

void print_description(client::BrokerClient& broker, const std::string& operand, bool json) {
  const Value file = job_file_of(description_of(broker, operand));
  json ? print_json_text(to_json(file) + '\n') : fmt::print("{}", to_yaml(file));
}

void print_array(client::BrokerClient& broker, client::ListJobs filter, bool json) {
  const client::Jobs members = read_jobs(broker, filter);
  if (json) return print_json(members.jobs);
  filter.folds_arrays = true;
  print_job_table(read_jobs(broker, filter));
  print_line("");
  print_job_table(members);
}

ExitStatus show_job(const Arguments& arguments) {
  const std::string& operand = arguments.operands[0];
  const client::ListJobs filter = job_filter(arguments, arguments.operands);
  const auto& members = filter.selector.jobs.front().members;
  auto broker = connect_to_broker(arguments);
  if (arguments.has("spec")) {
    print_description(broker, operand, arguments.has("json"));
  } else if (const auto jobs = jobs_named(broker, operand);
             jobs.size() > 1 || members == client::JobReference::every_index) {
    print_array(broker, filter, arguments.has("json"));
  } else {
    const JobView job = broker.show(jobs.front().id);
    arguments.has("json") ? print_json(job) : print_job(job);
  }
  return ExitStatus::done;
}

ExitStatus show_logs(const Arguments& arguments) {
  const std::string& operand = arguments.operands[0];
  const bool may_be_several =
      parse_job_references(operand).front().members == client::JobReference::every_index;
  LogOptions options{.part = optional_operand(arguments, 1),
                     .follow = arguments.has("follow"),
                     .attempt = arguments.parsed("attempt", parse_attempt),
                     .tail = arguments.parsed("tail", parse_count)};
  auto broker = connect_to_broker(arguments);
  const std::vector<JobView> jobs = jobs_named(broker, operand);
  const bool several = may_be_several || jobs.size() > 1;

  bool whole = true;
  std::map<std::string, std::map<std::string, std::string>> output;  // by id, and then by part
  for (const JobView& job : jobs) {
    if (arguments.has("json")) options.capture = &output[fmt::format("{}", job.id)];
    if (several) options.label = member_text(job);
    whole &= print_logs(broker, job.id, options);
  }
  if (arguments.has("json")) several ? print_json(output) : print_json(output.begin()->second);
  return whole ? ExitStatus::done : ExitStatus::refused;
}

}  // namespace

Command show_command() {
  return {.name = "tutti show",
          .operands = "ID",
          .summary = "Show a job, why it waits, and its history",
          .details = "ID[] lists the members of that job's array, and ID[N] is the member with the index N.",
          .options = {{"spec", "", "print a job file for it, which `tutti submit` takes"},
                      json_option(),
                      config_option()},
          .example = "tutti show 41\ntutti show '41[]' --spec >ensemble.yaml",
          .run = show_job};
}

Command logs_command() {
  return {.name = "tutti logs",
          .operands = "ID [PART]",
          .summary = "Print a job's output, from any cluster",
          .details =
              "Each line starts with its part's name, unless PART is given. ID[] prints one member after "
              "another.",
          .options = {{"follow", "", "keep printing until the job ends", 'f'},
                      {"tail", "N", "begin with the last N lines of each part", 'n'},
                      {"attempt", "N", "only what this attempt printed, counted from 1"},
                      json_option(),
                      config_option()},
          .example = "tutti logs -f 41 ocean\ntutti logs --tail 5 '41[17]'",
          .run = show_logs};
}

}  // namespace tutti::cli

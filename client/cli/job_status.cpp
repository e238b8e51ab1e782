// The commands that look at jobs: jobs, show, wait, logs and events.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "client/cli/argument_values.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/job_output.hpp"
#include "client/cli/terminal.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/text.hpp"

namespace tutti::cli {
namespace {

client::ListJobs job_filter(const Arguments& arguments) {
  client::ListJobs filter{.all = arguments.has("all"),
                          .user = arguments.text("user"),
                          .bank = arguments.text("bank"),
                          .cluster = arguments.text("cluster"),
                          .after = arguments.parsed("after", parse_job_id).value_or(JobId{})};
  for (const auto& list : arguments.texts("state")) {
    for (const auto word : split(list, ',')) filter.states.push_back(parse_word<JobState>(word));
  }
  filter.all = filter.all || std::ranges::any_of(filter.states, is_final);
  return filter;
}

TableRow job_row(const JobView& job) {
  std::string clusters;
  for (const auto& part : job.parts) {
    if (part.cluster.empty() || std::ranges::count(split(clusters, ','), part.cluster) > 0) continue;
    clusters += (clusters.empty() ? "" : ",") + part.cluster;
  }
  return {fmt::to_string(format_as(job.id)),
          job.name,
          job.user,
          std::string(to_word(job.state)),
          local_time_text(job.start),
          job.start && job.end ? to_text(*job.end - *job.start) : "",
          clusters,
          job.reason.substr(0, job.reason.find(';'))};
}

// Reads page after page, until there are no more jobs or it has more than `wanted`.
std::vector<JobView> read_jobs(client::BrokerClient& broker, client::ListJobs filter, std::int64_t wanted) {
  filter.may_stop_early = true;
  std::vector<JobView> jobs;
  while (std::ssize(jobs) <= wanted) {
    filter.limit = std::min(wanted - std::ssize(jobs), client::largest_page - 1) + 1;
    auto page = broker.ask<client::Jobs>(filter);
    std::ranges::move(page.jobs, std::back_inserter(jobs));
    if (!page.more || (page.jobs.empty() && !page.resume_after)) break;
    filter.after = page.resume_after ? *page.resume_after : jobs.back().id;
  }
  return jobs;
}

ExitStatus list_jobs(const Arguments& arguments) {
  const auto filter = job_filter(arguments);
  const auto wanted =
      arguments.parsed("limit", parse_count).value_or(std::numeric_limits<std::int64_t>::max());
  auto broker = connect_to_broker(arguments);
  auto jobs = read_jobs(broker, filter, wanted);
  const bool more = std::ssize(jobs) > wanted;
  if (more) jobs.pop_back();
  if (arguments.has("json")) {
    print_json(jobs);
  } else {
    std::vector<TableRow> rows{{"ID", "NAME", "USER", "STATE", "START", "DURATION", "CLUSTERS", "REASON"}};
    std::ranges::transform(jobs, std::back_inserter(rows), job_row);
    print_table(rows);
  }
  if (jobs.empty() && !filter.cluster.empty() &&
      std::ranges::count(broker.ask<client::Clusters>(client::ListClusters{}).clusters, filter.cluster,
                         &ClusterView::name) == 0)
    print_notice(fmt::format("there is no cluster {}; `tutti clusters` lists them", filter.cluster));
  if (more && !jobs.empty())
    print_notice(fmt::format("there are more; continue with --after {}", jobs.back().id));
  return ExitStatus::done;
}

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
  std::vector<TableRow> facts{{"job", fmt::format("{} {}", job.id, job.name)},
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
                              {"idled", idling_text(job)}};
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

ExitStatus show_job(const Arguments& arguments) {
  const auto id = parse_job_id(arguments.operands[0]);
  const auto job = connect_to_broker(arguments).show(id);
  arguments.has("json") ? print_json(job) : print_job(job);
  return ExitStatus::done;
}

ExitStatus wait_for_jobs(const Arguments& arguments) {
  const auto ids = job_ids(arguments);
  auto broker = connect_to_broker(arguments);
  const auto jobs = broker.await_jobs(ids);
  if (arguments.has("json")) print_json(jobs);
  return report_outcomes(jobs);
}

ExitStatus show_logs(const Arguments& arguments) {
  const auto id = parse_job_id(arguments.operands[0]);
  auto broker = connect_to_broker(arguments);
  std::map<std::string, std::string> output;
  const bool whole = print_logs(broker, id,
                                {.part = optional_operand(arguments, 1),
                                 .follow = arguments.has("follow"),
                                 .capture = arguments.has("json") ? &output : nullptr});
  if (arguments.has("json")) print_json(output);
  return whole ? ExitStatus::done : ExitStatus::refused;
}

// Prints a page's events, or those of one job. Returns whether that job's end was among them.
bool print_events(const client::Events& page, std::optional<JobId> only) {
  bool ended = false;
  for (const auto& event : page.events) {
    if (!only || event.job == only) print_json(event);
    ended = ended || (event.job == only && is_final(event.state));
  }
  return ended;
}

ExitStatus stream_events(const Arguments& arguments) {
  client::ReadEvents next{.after = arguments.parsed("after", parse_count)};
  const auto only = arguments.parsed("job", parse_job_id);
  auto broker = connect_to_broker(arguments);
  // A job's last event may lie before the cursor, or among missed events, so the job is asked about.
  const auto expects_more = [&] {
    return arguments.has("follow") && !(only && is_final(broker.show(*only).state));
  };
  for (bool follow = expects_more();;) {
    const auto page = broker.ask<client::Events>(next);
    const bool went_back = page.cursor < next.after;
    if (page.missed) print_notice("some events after that cursor are no longer kept");
    if (went_back)
      print_notice(fmt::format("the broker's newest event is only {}; going on from there", page.cursor));
    const bool ended = print_events(page, only);
    if (std::fflush(stdout) != 0 || (follow ? ended : page.events.empty())) return ExitStatus::done;
    if (follow && (page.missed || went_back)) follow = expects_more();
    next = {.after = page.cursor, .await_one = follow};
  }
}

}  // namespace

Command jobs_command() {
  return {.name = "tutti jobs",
          .summary = "List unfinished jobs",
          .options = {{"all", "", "finished ones too", 'a'},
                      {"user", "NAME", "only this user's", 'u'},
                      {"state", "STATES", "only those in these states, separated by commas"},
                      {"bank", "NAME", "only this bank's"},
                      {"cluster", "NAME", "only those with a part there"},
                      {"limit", "N", "at most this many"},
                      {"after", "ID", "only those with a higher id: the next page"},
                      json_option(),
                      config_option()},
          .example = "tutti jobs --user alice --state failed,timeout",
          .run = list_jobs};
}

Command show_command() {
  return {.name = "tutti show",
          .operands = "ID",
          .summary = "Show a job, why it waits, and its history",
          .options = {json_option(), config_option()},
          .example = "tutti show 41",
          .run = show_job};
}

Command wait_command() {
  return {.name = "tutti wait",
          .operands = "ID...",
          .summary = "Wait until jobs have ended",
          .details = "The exit status is 0 only if they all completed.",
          .options = {json_option(), config_option()},
          .example = "tutti wait 41 42 && echo done",
          .run = wait_for_jobs};
}

Command logs_command() {
  return {
      .name = "tutti logs",
      .operands = "ID [PART]",
      .summary = "Print a job's output, from any cluster",
      .details = "Each line starts with its part's name, unless PART is given.",
      .options = {{"follow", "", "keep printing until the job ends", 'f'}, json_option(), config_option()},
      .example = "tutti logs -f 41 ocean",
      .run = show_logs};
}

Command events_command() {
  return {.name = "tutti events",
          .summary = "Print changes to jobs, one JSON object a line",
          .options = {{"follow", "", "keep printing new ones; with --job, until that job has ended", 'f'},
                      {"after", "CURSOR", "resume after the event with this cursor"},
                      {"job", "ID", "only this job's"},
                      {"json", "", "changes nothing"},
                      config_option()},
          .example = "tutti events -f --after 1207",
          .run = stream_events};
}

}  // namespace tutti::cli

// `tutti jobs`.
#include "client/cli/job_list.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"
#include "core/requests/job_selection.hpp"

namespace tutti::cli {
namespace {

std::string clusters_text(const JobView& job) {
  std::string clusters;
  for (const auto& part : job.parts) {
    if (part.cluster.empty() || std::ranges::count(split(clusters, ','), part.cluster) > 0) continue;
    clusters += (clusters.empty() ? "" : ",") + part.cluster;
  }
  return clusters;
}

std::string first_reason(const JobView& job) { return job.reason.substr(0, job.reason.find(';')); }

TableRow job_row(const JobView& job) {
  return {fmt::format("{}", job.id),
          job.name,
          job.user,
          std::string(to_word(job.state)),
          local_time_text(job.start),
          job.start && job.end ? to_text(*job.end - *job.start) : "",
          job.elapsed_seconds ? to_text(Seconds{*job.elapsed_seconds}) : "",
          clusters_text(job),
          first_reason(job)};
}

// `member` is the first of the array that was chosen.
TableRow array_row(const JobView& member, ArrayView array, const std::vector<JobState>& states) {
  std::erase_if(array.counts, [&](const auto& count) {
    return !states.empty() && std::ranges::count(states, count.first) == 0;
  });
  return {fmt::format("{}[]", array.id),
          member.name,
          member.user,
          counts_text(array.counts),
          "",
          "",
          "",
          "",
          member.state == JobState::pending ? first_reason(member) : ""};
}

client::ListJobs table_filter(const Arguments& arguments) {
  client::ListJobs filter = listing_filter(arguments);
  // Whoever names a member wants to see that one.
  filter.folds_arrays = !arguments.has("json") && !arguments.has("members") &&
                        std::ranges::all_of(filter.selector.jobs, [](const client::JobReference& each) {
                          return each.members == client::JobReference::every_index;
                        });
  return filter;
}

ExitStatus list_jobs(const Arguments& arguments) {
  const auto filter = table_filter(arguments);
  const auto wanted =
      arguments.parsed("limit", parse_count).value_or(std::numeric_limits<std::int64_t>::max());
  auto broker = connect_to_broker(arguments);
  client::Jobs found = read_jobs(broker, filter, wanted);
  const bool more = std::ssize(found.jobs) > wanted;
  const JobId next = more ? found.jobs[wanted].id : JobId{};
  if (more) found.jobs.resize(wanted);
  arguments.has("json") ? print_json(found.jobs) : print_job_table(found, filter.states);

  if (found.jobs.empty() && !filter.cluster.empty() &&
      std::ranges::count(broker.ask<client::Clusters>(client::ListClusters{}).clusters, filter.cluster,
                         &ClusterView::name) == 0)
    print_notice(fmt::format("there is no cluster {}; `tutti clusters` lists them", filter.cluster));
  if (more && !found.jobs.empty()) {
    const bool ends_with_array = filter.folds_arrays && found.jobs.back().array;
    print_notice(fmt::format("there are more; continue with --after {}",
                             ends_with_array ? successor(next, -1) : found.jobs.back().id));
  }
  if (found.unknown.empty()) return ExitStatus::done;
  print_notice(fmt::format("there is no job {}, or it is no longer kept", fmt::join(found.unknown, " or ")));
  return ExitStatus::refused;
}

}  // namespace

void print_job_table(const client::Jobs& found, const std::vector<JobState>& states) {
  const bool lists_members = found.arrays.empty() && std::ranges::any_of(found.jobs, [](const JobView& job) {
                               return job.array.has_value();
                             });
  std::vector<TableRow> rows{
      {"ID", "NAME", "USER", "STATE", "START", "DURATION", "ELAPSED", "CLUSTERS", "REASON"}};
  if (lists_members) rows.front().insert(rows.front().begin() + 1, "MEMBER");
  auto array = found.arrays.begin();
  for (const JobView& job : found.jobs) {
    rows.push_back(job.array && !lists_members ? array_row(job, *array++, states) : job_row(job));
    if (lists_members) rows.back().insert(rows.back().begin() + 1, member_text(job));
  }
  print_table(rows);
}

Command jobs_command() {
  return {
      .name = "tutti jobs",
      .operands = "[ID...]",
      .summary = "List unfinished jobs",
      .details = "Jobs that are named are listed even if they have ended. ID[] is that job's whole array.",
      .options = selector_options({{"all", "", "finished ones too", 'a'},
                                   {"members", "", "a line for each member of an array, instead of counts"},
                                   {"user", "NAME", "only this user's", 'u'},
                                   {"bank", "NAME", "only this bank's"},
                                   {"cluster", "CLUSTER", "only those with a part there"},
                                   {"limit", "N", "at most this many"},
                                   {"after", "ID", "only those with a higher id: the next page"},
                                   json_option(),
                                   config_option()}),
      .example = "tutti jobs --user alice --state failed,timeout\ntutti jobs --json 41 42 43",
      .run = list_jobs};
}

}  // namespace tutti::cli

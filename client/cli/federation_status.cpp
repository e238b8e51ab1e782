// The commands that look at the clusters and the policy: clusters, bookings, queues, banks and usage.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/cli/commands.hpp"
#include "client/cli/connect.hpp"
#include "client/cli/terminal.hpp"
#include "core/requests/federation_requests.hpp"

namespace tutti::cli {
namespace {

template <class View, class ToRow>
ExitStatus print_list(const Arguments& arguments, const std::vector<View>& views, TableRow heading,
                      ToRow to_row) {
  if (arguments.has("json")) {
    print_json(views);
  } else {
    std::vector<TableRow> rows{std::move(heading)};
    for (const auto& view : views) rows.push_back(to_row(view));
    print_table(rows);
  }
  return ExitStatus::done;
}

std::string cluster_notes(const ClusterView& cluster) {
  auto notes = cluster.reason;
  for (const auto& drain : cluster.drains) {
    notes +=
        fmt::format("{}{} drained", notes.empty() ? "" : "; ", drain.hosts.empty() ? "all" : drain.hosts);
    if (drain.interval.start > std::chrono::system_clock::now())
      notes += " from " + local_time_text(drain.interval.start);
    if (drain.interval.end < never) notes += " until " + local_time_text(drain.interval.end);
    if (!drain.reason.empty()) notes += ": " + drain.reason;
  }
  return notes;
}

ExitStatus list_clusters(const Arguments& arguments) {
  const auto clusters = connect_to_broker(arguments).ask<client::Clusters>(client::ListClusters{}).clusters;
  return print_list(arguments, clusters, {"NAME", "STATE", "BACKEND", "NODES", "CORES", "GPUS", "NOTES"},
                    [](const ClusterView& cluster) {
                      return TableRow{cluster.name,
                                      cluster.up ? "up" : "down",
                                      cluster.backend,
                                      std::to_string(cluster.size.nodes),
                                      std::to_string(cluster.size.cores),
                                      std::to_string(cluster.size.gpus),
                                      cluster_notes(cluster)};
                    });
}

ExitStatus list_bookings(const Arguments& arguments) {
  const auto answer = connect_to_broker(arguments).ask<client::Bookings>(client::ListBookings{});
  if (!answer.unreachable.empty())
    print_notice(fmt::format("no answer from {}", fmt::join(answer.unreachable, ", ")));
  return print_list(arguments, answer.bookings, {"JOB", "PART", "CLUSTER", "STATE", "START", "END", "HOSTS"},
                    [](const BookingView& booking) {
                      return TableRow{fmt::format("{}", booking.job),
                                      booking.part,
                                      booking.cluster,
                                      booking.committed ? "committed" : "held",
                                      local_time_text(booking.interval.start),
                                      local_time_text(booking.interval.end),
                                      booking.hosts};
                    });
}

std::string limits_text(const Limits& limits) {
  std::string text;
  for (const auto& [bound, unit] : {std::pair{limits.running_jobs, "jobs"},
                                    {limits.nodes, "nodes"},
                                    {limits.cores, "cores"},
                                    {limits.gpus, "GPUs"}}) {
    if (bound) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", *bound, unit);
  }
  return text;
}

ExitStatus list_queues(const Arguments& arguments) {
  const auto policy = connect_to_broker(arguments).ask<client::PolicyInUse>(client::ShowPolicy{});
  if (!arguments.has("json")) print_line("queue-policy: " + policy.queue_policy);
  return print_list(arguments, policy.queues,
                    {"QUEUE", "DEFAULT TIME", "MAX TIME", "MIN SIZE", "MAX SIZE", "REQUIRES", "WAITING",
                     "RUNNING", "IN USE"},
                    [](const QueueView& queue) {
                      return TableRow{
                          queue.name + (queue.is_default && !queue.name.empty() ? " (default)" : ""),
                          duration_text(queue.default_duration),
                          duration_text(queue.max_duration),
                          limits_text(queue.min_size),
                          limits_text(queue.max_size),
                          fmt::format("{}", fmt::join(queue.properties, ",")),
                          std::to_string(queue.use.waiting_jobs),
                          std::to_string(queue.use.running_jobs),
                          size_text(queue.use.running)};
                    });
}

TableRow use_row(const std::string& bank, const std::string& user, const CurrentUse& use,
                 const Limits& limits) {
  const auto of = [](std::int64_t used, std::optional<std::int64_t> limit) {
    return limit ? fmt::format("{}/{}", used, *limit) : std::to_string(used);
  };
  return {bank,
          user,
          std::to_string(use.waiting_jobs),
          of(use.running_jobs, limits.running_jobs),
          of(use.running.nodes, limits.nodes),
          of(use.running.cores, limits.cores),
          of(use.running.gpus, limits.gpus)};
}

ExitStatus list_banks(const Arguments& arguments) {
  const auto banks = connect_to_broker(arguments).ask<client::PolicyInUse>(client::ShowPolicy{}).banks;
  std::vector<TableRow> rows{{"BANK", "USER", "WAITING", "RUNNING", "NODES", "CORES", "GPUS", "SHARES",
                              "RECENT NODE-HOURS", "GUARANTEE"}};
  for (const auto& bank : banks) {
    auto& row = rows.emplace_back(use_row(bank.name, "", bank.use, bank.limits));
    row.insert(row.end(), {std::to_string(bank.shares), fmt::format("{:.2f}", bank.recent_node_hours),
                           limits_text(bank.guarantee)});
    for (const auto& member : bank.users)
      rows.push_back(use_row(bank.name, member.user, member.use, bank.user_limits));
  }
  arguments.has("json") ? print_json(banks) : print_table(rows);
  return ExitStatus::done;
}

ExitStatus report_usage(const Arguments& arguments) {
  auto broker = connect_to_broker(arguments);
  const std::vector<UsageView> usage = read_usage(broker, arguments);
  const auto to_row = [](const UsageView& view) {
    const auto hours = [](std::int64_t seconds) { return fmt::format("{:.4f}", report::hours_of(seconds)); };
    return TableRow{view.bank,
                    view.user,
                    view.cluster,
                    hours(view.seconds.nodes),
                    hours(view.seconds.cores),
                    hours(view.seconds.gpus)};
  };
  if (!arguments.has("csv"))
    return print_list(arguments, usage, {"BANK", "USER", "CLUSTER", "NODE-HOURS", "CORE-HOURS", "GPU-HOURS"},
                      to_row);
  print_line("bank,user,cluster,node_hours,core_hours,gpu_hours");
  for (const auto& view : usage) {
    auto row = to_row(view);
    for (auto& field : row) field = csv_field(field);
    fmt::print("{}\n", fmt::join(row, ","));
  }
  return ExitStatus::done;
}

}  // namespace

Command clusters_command() {
  return {.name = "tutti clusters",
          .summary = "List the clusters, and why any is down",
          .options = {json_option(), config_option()},
          .example = "tutti clusters --json",
          .run = list_clusters};
}

Command bookings_command() {
  return {.name = "tutti bookings",
          .summary = "Ask every agent what it holds",
          .options = {json_option(), config_option()},
          .example = "tutti bookings",
          .run = list_bookings};
}

Command queues_command() {
  return {.name = "tutti queues",
          .summary = "List the queues, with their limits and use",
          .options = {json_option(), config_option()},
          .example = "tutti queues",
          .run = list_queues};
}

Command banks_command() {
  return {.name = "tutti banks",
          .summary = "List the banks and their users, with use beside each limit",
          .options = {json_option(), config_option()},
          .example = "tutti banks",
          .run = list_banks};
}

Command usage_command() {
  return {.name = "tutti usage",
          .summary = "Report node, core and GPU hours by bank, user and cluster",
          .details = "The period is widened to whole hours.",
          .options = {{"start", "TIME", "from then, such as -7d; default the beginning; also --since", 0,
                       "since"},
                      {"end", "TIME", "until then; default now; also --until", 0, "until"},
                      {"bank", "NAME", "only this bank's"},
                      {"user", "NAME", "only this user's"},
                      {"cluster", "CLUSTER", "only on this cluster"},
                      {"csv", "", "print CSV"},
                      json_option(),
                      config_option()},
          .example = "tutti usage --start 2027-01-01 --end 2027-02-01 --csv",
          .run = report_usage};
}

}  // namespace tutti::cli

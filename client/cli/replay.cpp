// `tutti replay`: the command line of client/replay, and its table and CSV output.
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "client/cli/commands.hpp"
#include "client/cli/terminal.hpp"
#include "client/replay/holds_comparison.hpp"
#include "client/replay/log_file.hpp"
#include "client/replay/plot.hpp"
#include "client/replay/replay.hpp"
#include "core/formats/job_file.hpp"
#include "core/formats/quantities.hpp"
#include "core/formats/value_readers.hpp"
#include "core/model/job.hpp"
#include "core/model/text.hpp"
#include "core/requests/argument_values.hpp"

namespace tutti::cli {
namespace {

// The value of --cluster: NAME=TRACE[:NODES].
struct ClusterArgument {
  std::string name;
  std::string path;
  std::optional<std::int64_t> nodes;
};

ClusterArgument parse_cluster_argument(const std::string& text) {
  const auto equals = text.find('=');
  if (equals == std::string::npos || !is_plain_name(text.substr(0, equals))) {
    throw InputError(fmt::format("--cluster: write NAME=TRACE[:NODES], not {}", excerpt(text)));
  }
  auto path = text.substr(equals + 1);
  const auto colon = path.rfind(':');
  const auto nodes = colon == std::string::npos ? std::nullopt : parse_digits(path.substr(colon + 1));
  if (nodes) path.erase(colon);
  return {text.substr(0, equals), path, nodes};
}

std::vector<replay::LoggedCluster> logged_clusters(const Arguments& arguments) {
  if (!arguments.has("cluster")) throw InputError("give at least one --cluster NAME=TRACE");
  std::vector<replay::LoggedCluster> clusters;
  for (const auto& text : arguments.texts("cluster")) {
    const auto [name, path, nodes] = parse_cluster_argument(text);
    if (std::ranges::count(clusters, name, &replay::LoggedCluster::name) > 0)
      throw InputError(fmt::format("--cluster: {} is named twice", excerpt(name)));
    for (const auto* output : {"csv", "svg"}) refuse_overwriting(arguments, output, {&path, 1});
    clusters.push_back({name, replay::read_log(path, nodes)});
    for (const auto& note : clusters.back().log.notes) print_notice(note);
  }
  return clusters;
}

double parse_cross_share(const std::string& text) {
  double share = -1;
  const auto end = std::from_chars(text.data(), text.data() + text.size(), share).ptr;
  if (end == text.data() + text.size() && share >= 0 && share <= 1) return share;
  throw InputError(fmt::format("{} is not a fraction from 0 to 1, such as 0.05", excerpt(text)));
}

std::string replayed_jobs_csv(const replay::ReplayResult& result) {
  std::string csv = "cluster,job,submitted,wait,run,estimate,nodes,other_cluster,other_nodes\n";
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    const auto& job = result.jobs[index];
    const auto& away = job.parts.back();
    csv += fmt::format("{},{},{},{},{},{},{},{},{}\n", csv_field(result.clusters[job.home()].name),
                       job.logged.number, job.logged.submitted.count(), result.waits[index].count(),
                       job.logged.run.count(), job.logged.estimate.count(), job.parts.front().nodes,
                       job.is_cross_cluster() ? csv_field(result.clusters[away.cluster].name) : "",
                       job.is_cross_cluster() ? away.nodes : 0);
  }
  return csv;
}

void print_replay_result(const replay::ReplayResult& result) {
  std::vector<TableRow> rows{{"CLUSTER", "KIND", "JOBS", "MEAN WAIT", "SLOWDOWN", "UTILISATION"}};
  const auto add = [&](const std::string& cluster, const char* kind,
                       const replay::JobStatistics& statistics) {
    if (statistics.jobs == 0) return;
    rows.push_back({cluster, kind, std::to_string(statistics.jobs),
                    fmt::format("{:.0f} s", statistics.mean_wait),
                    fmt::format("{:.2f}", statistics.mean_bounded_slowdown),
                    fmt::format("{:.1f}%", 100 * statistics.utilisation)});
  };
  for (const auto& cluster : result.clusters) {
    add(cluster.name, "local", cluster.local);
    add(cluster.name, "cross-cluster", cluster.cross);
    add(cluster.name, "cross-cluster, told 3 windows",
        cluster.cross_with_few_windows.value_or(replay::JobStatistics{}));
    add(cluster.name, "with no federation", cluster.alone.value_or(replay::JobStatistics{}));
  }
  if (result.clusters.size() > 1) add("all", "all", result.total);
  print_table(rows);
  for (const auto& cluster : result.clusters) {
    for (const auto& [cause, count] : cluster.skipped)
      print_line(fmt::format("{}: skipped {} ({})", cluster.name, count, cause));
  }
}

// The value of --add-jobs: NODESxDURATION/EVERY.
replay::AddedJobs parse_added_jobs(const std::string& text) {
  const std::size_t times = text.find_first_of("xX");
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos || times > slash)
    throw InputError(fmt::format("write NODESxDURATION/EVERY, such as 32x2h/2d, not {}", excerpt(text)));
  const replay::AddedJobs added{parse_count(text.substr(0, times)),
                                parse_duration(text.substr(times + 1, slash - times - 1)),
                                parse_duration(text.substr(slash + 1))};
  if (added.nodes < 1 || added.duration <= Seconds{0} || added.every < added.duration ||
      added.every >= forever)
    throw InputError("the jobs need some nodes and some time, and may come no more often than they last");
  return added;
}

replay::HoldsComparison holds_comparison(const Arguments& arguments,
                                         std::span<const replay::LoggedCluster> clusters) {
  constexpr std::int64_t most_runs = 1000;
  constexpr std::int64_t most_added_jobs = 100'000;
  replay::HoldsComparison comparison{.added = arguments.parsed("add-jobs", parse_added_jobs),
                                     .runs = arguments.parsed("runs", parse_count).value_or(1)};
  for (const std::string& text : arguments.texts("idle-budget")) {
    for (const std::string_view budget : split(text, ','))
      comparison.idle_budgets.push_back(parse_idle_budget(budget));
  }
  if (comparison.runs < 1 || comparison.runs > most_runs)
    throw InputError(fmt::format("--runs goes from 1 to {}", most_runs));
  if (!comparison.added) return comparison;
  if (clusters.size() < 2) throw InputError("--add-jobs needs two clusters or more");
  if (replay::common_span(clusters) / comparison.added->every > most_added_jobs)
    throw InputError(
        fmt::format("--add-jobs would add over {} jobs; have them come less often", most_added_jobs));
  for (const auto& [name, log] : clusters) {
    if (log.nodes < comparison.added->nodes)
      throw InputError(fmt::format("--add-jobs: {} has only {} nodes", name, log.nodes));
  }
  return comparison;
}

void print_holds_results(std::span<const replay::HoldsResult> results) {
  std::vector<TableRow> rows{{"HOLDS", "IDLE BUDGET", "JOBS", "MEAN WAIT", "IDLING", "SITES' OWN MEAN WAIT"}};
  for (const auto& [holds, budget, jobs, wait, idle_share, local_wait] : results) {
    rows.push_back({std::string(to_word(holds)), budget, std::to_string(jobs), fmt::format("{:.0f} s", wait),
                    fmt::format("{:.1f}%", 100 * idle_share), fmt::format("{:.0f} s", local_wait)});
  }
  print_table(rows);
}

void check_own_queues_options(const Arguments& arguments) {
  const bool own_queues = arguments.has("own-queues");
  for (const char* option : {"idle-budget", "add-jobs", "runs"}) {
    if (arguments.has(option) && !own_queues)
      throw InputError(fmt::format("--{} needs --own-queues", option));
  }
  if (own_queues && !arguments.has("add-jobs") && !arguments.has("cross"))
    throw InputError("--own-queues compares jobs that span clusters, so give --add-jobs or --cross too");
  for (const char* option : {"csv", "svg"}) {
    if (arguments.has(option) && own_queues)
      throw InputError(
          fmt::format("--{} is of one replay, and --own-queues makes several; use --json", option));
  }
}

ExitStatus replay_logs(const Arguments& arguments) {
  check_own_queues_options(arguments);
  replay::ReplayOptions options;
  options.policy = arguments.parsed("queue-policy", parse_word<replay::QueuePolicy>).value_or(options.policy);
  options.cross = arguments.parsed("cross", parse_cross_share).value_or(options.cross);
  options.seed = arguments.parsed("seed", parse_count).value_or(options.seed);
  const auto file_of = [&](const char* output) {
    return std::filesystem::weakly_canonical(std::filesystem::current_path() / arguments.text(output));
  };
  if (arguments.has("csv") && arguments.has("svg") && file_of("csv") == file_of("svg"))
    throw InputError("--csv and --svg name the same file; give each its own");
  const auto clusters = logged_clusters(arguments);
  if (options.cross > 0 && clusters.size() < 2) throw InputError("--cross needs two clusters or more");
  if (isatty(STDERR_FILENO) != 0)
    options.progress = [](double done) { fmt::print(stderr, "\r{:3.0f}%", 100 * done); };

  if (arguments.has("own-queues")) {
    const auto results = replay::compare_holds(clusters, options, holds_comparison(arguments, clusters));
    if (options.progress) fmt::print(stderr, "\r    \r");
    arguments.has("json") ? print_json(report::JsonObject().add("results", results))
                          : print_holds_results(results);
    return ExitStatus::done;
  }
  const auto result = replay::run_replay(clusters, options);
  if (options.progress) fmt::print(stderr, "\r    \r");
  if (arguments.has("json")) {
    print_json(report::JsonObject()
                   .add_fields(result.total)
                   .add("skipped", result.skipped)
                   .add("clusters", result.clusters));
  } else {
    print_replay_result(result);
  }
  if (arguments.has("csv")) write_output(arguments.text("csv"), replayed_jobs_csv(result));
  if (arguments.has("svg")) write_output(arguments.text("svg"), replay::waits_as_svg(result));
  return ExitStatus::done;
}

}  // namespace

Command replay_command() {
  return {
      .name = "tutti replay",
      .summary = "Run workload logs through the scheduler on a simulated clock",
      .details =
          "A log is in the Standard Workload Format, where a processor is a node, or is the output of\n"
          "`sacct -a -X -P --format=JobID,Submit,Start,End,Elapsed,Timelimit,NNodes`. It may be gzipped.\n"
          "With several clusters, each is also replayed alone, to show what the federation costs it.",
      .options = {{"cluster", "NAME=TRACE[:NODES]", "a cluster and its log; by default, the log shows NODES"},
                  {"queue-policy", "POLICY", "fcfs, easy, hybrid (the default) or conservative"},
                  {"cross", "FRACTION", "spread this share of the jobs over two clusters"},
                  {"seed", "N", "chooses those jobs; default 1"},
                  {"own-queues", "",
                   "let sites queue their own jobs, and compare placeholders with reservations"},
                  {"add-jobs", "NODESxTIME/EVERY",
                   "with that, add a job on two clusters so often, as in 32x2h/2d"},
                  {"idle-budget", "LIST", "with that, try these budgets too, as in 0,5%,25%"},
                  {"runs", "N", "with that, pool the jobs of so many seeds"},
                  {"csv", "FILE", "write one line for each job"},
                  {"svg", "FILE", "plot the waits"},
                  json_option()},
      .example = "tutti replay --cluster kth=KTH-SP2-1996-2.swf.gz --queue-policy easy",
      .run = replay_logs};
}

}  // namespace tutti::cli

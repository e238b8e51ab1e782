#include "agent/backends/slurm/listings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/formats/quantities.hpp"
#include "core/formats/slurm_conf.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

using Row = std::vector<std::string_view>;

constexpr Seconds limit_check_period{30};
constexpr int foreseen_repeats = 60;

bool mentions(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}
bool is_blank(std::string_view field) { return field.empty() || field == "(null)" || field == "N/A"; }

std::vector<Row> rows_of(std::string_view listing, std::string_view fields) {
  const std::size_t width = split(fields, ',').size();
  std::vector<Row> rows;
  for (const std::string_view line : split(listing, '\n')) {
    if (trimmed(line).empty()) continue;
    Row row = split(line, '|');
    if (row.size() != width)
      throw SiteError(fmt::format("cannot read this line from Slurm: {}", excerpt(line)));
    for (std::string_view& field : row) field = trimmed(field);
    rows.push_back(std::move(row));
  }
  return rows;
}

// Of the digits that it starts with.
std::int64_t number_in(std::string_view field) {
  return parse_digits(field.substr(0, field.find_first_not_of("0123456789"))).value_or(0);
}

Time time_in(std::string_view field, Time otherwise) {
  const auto seconds = parse_digits(field);
  return seconds ? std::min(Time{Seconds{*seconds}}, never) : otherwise;
}

// A node that is powered down to save energy comes back for a job. One under maintenance has a reservation.
bool is_out_of_service(std::string_view state) {
  const std::string lower = lower_case(state);
  return lower.ends_with('*') || std::ranges::any_of(split(lower, '+'), [](std::string_view word) {
           return word == "down" || word.starts_with("drain") || word.starts_with("fail") ||
                  word == "future" || word == "unknown" || word == "not_responding" ||
                  word.starts_with("inval");
         });
}

NodeSpec node_in(const Row& row, std::int64_t rank) {
  NodeSpec node{.host = std::string(row[0]),
                .rank = rank,
                .sockets = number_in(row[6]),
                .memory_mb = number_in(row[8])};
  node.cores = first_ids(node.sockets * number_in(row[7]));
  node.gpus = first_ids(gpus_in_gres(row[9]));
  if (is_blank(row[10])) return node;
  for (const std::string_view feature : split(row[10], ',')) node.properties.emplace_back(feature);
  return node;
}

PartitionSpec partition_in(const Row& row, std::string name) {
  PartitionSpec partition{std::move(name)};
  if (mentions(row[3], ":")) partition.max_duration = parse_duration(row[3]);
  const std::int64_t most = number_in(row[4].substr(row[4].rfind('-') + 1));
  if (most > 0) partition.max_nodes = most;
  return partition;
}

// The first of each key: those of a core reservation repeat.
std::map<std::string_view, std::string_view> settings_in(std::string_view line) {
  std::map<std::string_view, std::string_view> settings;
  for (const std::string_view word : split(line, ' ')) {
    const std::size_t equals = word.find('=');
    if (equals != std::string_view::npos) settings.emplace(word.substr(0, equals), word.substr(equals + 1));
  }
  return settings;
}

// Slurm shows only the next time of a reservation that repeats.
Seconds period_in(std::string_view flags) {
  if (mentions(flags, "HOURLY")) return std::chrono::hours{1};
  if (mentions(flags, "WEEKLY")) return std::chrono::weeks{1};
  return mentions(flags, "DAILY") || mentions(flags, "WEEKDAY") || mentions(flags, "WEEKEND")
             ? std::chrono::days{1}
             : Seconds{0};
}

NativeJob::State state_in(std::string_view state) {
  if (state == "PENDING") return NativeJob::State::queued;
  if (state.ends_with("_HOLD") || state.starts_with("REQUEUE") || state == "SPECIAL_EXIT")
    return NativeJob::State::stranded;
  constexpr auto live =
      word_list("RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING", "COMPLETING");
  return std::ranges::find(live, state) != live.end() ? NativeJob::State::running : NativeJob::State::over;
}

}  // namespace

std::string SlurmListings::ranks_of(std::string_view hosts) const {
  if (is_blank(hosts)) return "";
  std::vector<std::int64_t> ranks;
  for (const std::string& host : expand_hostlist(hosts)) {
    if (const auto found = ranks_.find(host); found != ranks_.end()) ranks.push_back(found->second);
  }
  return to_idset(ranks);
}

// A node has a row for each of its partitions.
void SlurmListings::read_nodes(std::string_view sinfo) {
  std::vector<NodeSpec>& nodes = survey_.cluster.nodes;
  std::map<std::string, std::pair<PartitionSpec, std::vector<std::int64_t>>> partitions;
  std::set<std::int64_t> usable;
  for (const Row& row : rows_of(sinfo, sinfo_fields)) {
    const auto [entry, is_new] = ranks_.emplace(row[0], std::ssize(nodes));
    const std::int64_t rank = entry->second;
    if (is_new) nodes.push_back(node_in(row, rank));
    if (row[2] == "up" && !is_out_of_service(row[5])) usable.insert(rank);

    const std::string name(row[1].substr(0, row[1].find('*')));
    if (row[1].ends_with('*')) survey_.default_partition = name;
    if (!partitions.contains(name)) partitions[name].first = partition_in(row, name);
    partitions[name].second.push_back(rank);
  }
  if (nodes.empty()) throw SiteError("Slurm shows no node in any partition");
  for (auto& [name, members] : partitions) {
    members.first.ranks = to_idset(members.second);
    survey_.cluster.partitions.push_back(std::move(members.first));
  }
  std::vector<std::int64_t> down;
  for (const NodeSpec& node : nodes) {
    if (!usable.contains(node.rank)) down.push_back(node.rank);
  }
  if (!down.empty()) survey_.load.push_back({{to_idset(down), {}, true}});
}

void SlurmListings::read_reservations(std::string_view scontrol) {
  for (const std::string_view line : split(scontrol, '\n')) {
    if (!line.starts_with("ReservationName=")) continue;
    auto settings = settings_in(line);
    const std::string ranks = ranks_of(settings["Nodes"]);
    const Interval interval{time_in(settings["StartTime"], {}), time_in(settings["EndTime"], never)};
    if (const auto id = parse_native_name(tag_, settings["ReservationName"])) {
      survey_.reservations.push_back({*id, ranks, interval});
    } else if (!ranks.empty()) {
      const Seconds period = period_in(settings["Flags"]);
      for (int repeat = 0; repeat < (period > Seconds{0} ? foreseen_repeats : 1); ++repeat) {
        survey_.load.push_back(
            {{ranks, {interval.start + repeat * period, after(interval.end, repeat * period)}}});
      }
    }
  }
}

void SlurmListings::read_own_jobs(std::string_view squeue) {
  for (const Row& row : rows_of(squeue, own_job_fields)) {
    const auto part = parse_native_name(tag_, row[7]);
    if (!part) continue;
    NativeJob job{.part = *part,
                  .id = std::string(row[0]),
                  .uid = static_cast<uid_t>(number_in(row[5])),
                  .state = state_in(row[1]),
                  .ranks = ranks_of(row[4]),
                  .interval = {time_in(row[2], {}), time_in(row[3], never)},
                  .fate = row[1] == "RUNNING" ? "" : fmt::format("is {}", row[1])};
    const auto reservation = parse_native_name(tag_, row[6]);
    if (job.state == NativeJob::State::queued && reservation &&
        std::ranges::count(survey_.reservations, *reservation, &Reservation::id) == 0) {
      job.state = NativeJob::State::stranded;
      job.fate = "has lost its reservation";
    }
    survey_.jobs.push_back(std::move(job));
  }
}

void SlurmListings::read_jobs(std::string_view squeue, Seconds overrun) {
  for (const Row& row : rows_of(squeue, squeue_fields)) {
    const bool planned = row[1] == "PENDING";
    const std::string ranks = ranks_of(row[planned ? 5 : 4]);
    const Time start = time_in(row[2], planned ? never : Time{});
    if (ranks.empty() || start >= never) continue;
    // One that is only cleaning up has nothing more to outlast.
    const Time end =
        row[1] == "COMPLETING" ? now_ + Seconds{1} : after(std::max(time_in(row[3], never), now_), overrun);
    survey_.load.push_back({{ranks, {std::min(start, end - Seconds{1}), end}}, std::string(row[0]), planned});
  }
}

Seconds read_overrun(std::string_view config) {
  Seconds overrun = limit_check_period;
  for (const std::string_view line : split(config, '\n')) {
    const std::string_view key = trimmed(line.substr(0, line.find('=')));
    const std::int64_t value = number_in(trimmed(line.substr(line.find('=') + 1)));
    if (key == "KillWait") overrun += Seconds{value};
    if (key == "OverTimeLimit") overrun += std::chrono::minutes{value};
  }
  return overrun;
}

}  // namespace tutti::agent

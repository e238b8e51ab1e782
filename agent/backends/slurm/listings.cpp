#include "agent/backends/slurm/listings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "core/formats/quantities.hpp"
#include "core/formats/slurm_conf.hpp"
#include "core/model/hostlist.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// Each has the columns of its format, in order.
struct NodeRow {
  static constexpr std::string_view format = sinfo_fields;
  std::string_view host, partition, availability, time_limit, job_size, state;
  std::string_view sockets, cores_per_socket, memory, gres, features;
};

struct JobRow {
  static constexpr std::string_view format = squeue_fields;
  std::string_view id, state, start, end, hosts, planned_hosts;
};

struct OwnJobRow {
  static constexpr std::string_view format = own_job_fields;
  std::string_view id, state, start, end, hosts, uid, reservation, name;
};

constexpr Seconds limit_check_period{30};
constexpr int foreseen_repeats = 60;

bool mentions(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}
bool is_blank(std::string_view field) { return field.empty() || field == "(null)" || field == "N/A"; }

template <class Row>
std::vector<Row> rows_of(std::string_view listing) {
  std::vector<Row> rows;
  std::array<std::string_view, std::ranges::count(Row::format, ',') + 1> columns;
  for (const std::string_view line : split(listing, '\n')) {
    if (trimmed(line).empty()) continue;
    const auto fields = split(line, '|');
    if (fields.size() != columns.size()) {
      throw SiteError(fmt::format("cannot read this line from Slurm: {}", excerpt(line)));
    }
    std::ranges::transform(fields, columns.begin(), trimmed);
    rows.push_back(std::apply([](auto... column) { return Row{column...}; }, columns));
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

NodeSpec node_in(const NodeRow& row, std::int64_t rank) {
  NodeSpec node{.host = std::string(row.host),
                .rank = rank,
                .sockets = number_in(row.sockets),
                .memory_mb = number_in(row.memory)};
  node.cores = first_ids(node.sockets * number_in(row.cores_per_socket));
  node.gpus = first_ids(gpus_in_gres(row.gres));
  if (is_blank(row.features)) return node;
  for (const std::string_view feature : split(row.features, ',')) node.properties.emplace_back(feature);
  return node;
}

PartitionSpec partition_in(const NodeRow& row, std::string name) {
  PartitionSpec partition{std::move(name)};
  if (mentions(row.time_limit, ":")) partition.max_duration = parse_duration(row.time_limit);
  const std::int64_t most = number_in(row.job_size.substr(row.job_size.rfind('-') + 1));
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
  for (const auto& row : rows_of<NodeRow>(sinfo)) {
    const auto [entry, is_new] = ranks_.emplace(row.host, std::ssize(nodes));
    const std::int64_t rank = entry->second;
    if (is_new) nodes.push_back(node_in(row, rank));
    if (row.availability == "up" && !is_out_of_service(row.state)) usable.insert(rank);

    const std::string name(row.partition.substr(0, row.partition.find('*')));
    if (row.partition.ends_with('*')) survey_.default_partition = name;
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
  for (const auto& row : rows_of<OwnJobRow>(squeue)) {
    const auto part = parse_native_name(tag_, row.name);
    if (!part) continue;
    NativeJob job{.part = *part,
                  .id = std::string(row.id),
                  .uid = static_cast<uid_t>(number_in(row.uid)),
                  .state = state_in(row.state),
                  .ranks = ranks_of(row.hosts),
                  .interval = {time_in(row.start, {}), time_in(row.end, never)},
                  .fate = row.state == "RUNNING" ? "" : fmt::format("is {}", row.state)};
    const auto reservation = parse_native_name(tag_, row.reservation);
    if (job.state == NativeJob::State::queued && reservation &&
        std::ranges::count(survey_.reservations, *reservation, &Reservation::id) == 0) {
      job.state = NativeJob::State::stranded;
      job.fate = "has lost its reservation";
    }
    survey_.jobs.push_back(std::move(job));
  }
}

void SlurmListings::read_jobs(std::string_view squeue, Seconds overrun) {
  for (const auto& row : rows_of<JobRow>(squeue)) {
    const bool planned = row.state == "PENDING";
    const std::string ranks = ranks_of(planned ? row.planned_hosts : row.hosts);
    const Time start = time_in(row.start, planned ? never : Time{});
    if (ranks.empty() || start >= never) continue;
    // One that is only cleaning up has nothing more to outlast.
    const Time end = row.state == "COMPLETING" ? now_ + Seconds{1}
                                               : after(std::max(time_in(row.end, never), now_), overrun);
    survey_.load.push_back({{ranks, {std::min(start, end - Seconds{1}), end}}, std::string(row.id), planned});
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

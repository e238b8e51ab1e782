#include "agent/backends/flux/responses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "agent/backends/flux/rules.hpp"
#include "core/formats/flux_r.hpp"

#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

// Job states, from Flux's RFC 21.
constexpr int sched_state = 8;
constexpr int run_state = 16;
constexpr int cleanup_state = 32;
constexpr int inactive_state = 64;

constexpr Seconds cleaning_up{2};

Json at_path(const Json& json, const char* path) { return json.value(Json::json_pointer(path), Json()); }

// Flux writes 0 for a time that is not set.
Time time_of(const Json& seconds, Time otherwise) {
  if (!seconds.is_number() || seconds.get<double>() <= 0) return otherwise;
  const double bounded = std::min(std::ceil(seconds.get<double>()), static_cast<double>(forever.count()));
  return Time{Seconds{static_cast<std::int64_t>(bounded)}};
}

PartitionSpec queue_in(const std::string& name, const Json& queue, const Json& config,
                       const ClusterSpec& cluster) {
  const auto required = queue.value("requires", std::vector<std::string>{});
  std::vector<std::int64_t> ranks;
  for (const NodeSpec& node : cluster.nodes) {
    const auto meets = [&node](const std::string& property) {
      const bool negated = property.starts_with('^');
      return negated != (std::ranges::count(node.properties, property.substr(negated ? 1 : 0)) > 0);
    };
    if (std::ranges::all_of(required, meets)) ranks.push_back(node.rank);
  }
  PartitionSpec partition{name, to_idset(ranks)};
  const Json most = flux_limit(queue, config, "job-size/max/nnodes");
  if (most.is_number_integer() && most >= 0) partition.max_nodes = most.get<std::int64_t>();
  return partition;
}

std::string exception_text(const std::string& type, const std::string& note) {
  return fmt::format("ended with the exception '{}'{}{}", type, note.empty() ? "" : ": ", note);
}

// Only an exception of severity 0 ends a job.
std::string end_reason_of(const Json& job) {
  if (!job.contains("exception_type") || job.value("exception_severity", 0) != 0) return "";
  return exception_text(job.at("exception_type"), job.value("exception_note", ""));
}

std::string end_reason_in(const std::string& eventlog) {
  for (const std::string_view line : split(eventlog, '\n')) {
    const Json event = Json::parse(line, nullptr, false);
    if (!event.is_object() || event.value("name", "") != "exception") continue;
    const Json& exception = event.at("context");
    if (exception.at("severity") == 0)
      return exception_text(exception.at("type"), exception.value("note", ""));
  }
  return "";
}

NativeJob::State state_of(const Json& job) {
  const int state = job.at("state");
  if (state == inactive_state) return NativeJob::State::over;
  if (state == cleanup_state) return NativeJob::State::completing;
  if (state == run_state) return NativeJob::State::running;
  return job.value("urgency", 1) == 0 ? NativeJob::State::held : NativeJob::State::queued;
}

std::optional<SiteReason> pending_reason_of(const Json& job) {
  // flux-accounting holds a job back by a dependency while its user is at a limit.
  if (const Json waits = job.value("dependencies", Json::array());
      !waits.empty() && waits.front().is_string())
    return SiteReason{waits.front(), true};
  const Json said = at_path(job, "/annotations/sched/reason_pending");
  return said.is_string() ? std::optional{SiteReason{said}} : std::nullopt;
}

// A guess at a planned job's nodes, for when Fluxion does not tell: the lowest ranks.
std::string some_ranks(const ClusterSpec& cluster, std::int64_t count) {
  std::vector<std::int64_t> ranks;
  for (const NodeSpec& node : cluster.nodes) {
    if (std::ssize(ranks) < count) ranks.push_back(node.rank);
  }
  return to_idset(ranks);
}

}  // namespace

SiteState read_flux_resources(const Json& status, const Json& config) {
  SiteState site{read_flux_r(json_text(status.at("R")))};
  // Once a reservation reaches the instance's last second, Fluxion matches nothing else on those nodes.
  if (Time& expiry = site.cluster.lifetime.end; expiry < never) expiry -= Seconds{1};
  const std::vector<std::int64_t> excluded = parse_idset(status.value("exclude", ""));
  std::erase_if(site.cluster.nodes,
                [&](const NodeSpec& node) { return std::ranges::binary_search(excluded, node.rank); });

  std::vector<std::string> down{status.value("offline", ""), status.value("torpid", "")};
  const Json drains = status.value("drain", Json::object());
  for (const auto& drain : drains.items()) down.push_back(drain.key());
  for (const std::string& ranks : down) {
    if (!ranks.empty()) site.load.push_back({{ranks, {}, true}, SiteState::Load::Kind::down});
  }

  const Json queues = config.value("queues", Json::object());
  for (const auto& queue : queues.items()) {
    site.cluster.partitions.push_back(queue_in(queue.key(), queue.value(), config, site.cluster));
  }
  if (const Json name = at_path(config, "/policy/jobspec/defaults/system/queue"); name.is_string()) {
    site.default_partition = name;
  }
  if (queues.empty() && !at_path(config, "/policy/limits").is_null()) {
    site.default_partition = unnamed_queue;
    site.cluster.partitions = {queue_in(site.default_partition, Json::object(), config, site.cluster)};
  }
  return site;
}

Json flux_job_attributes() {
  return {"name",        "userid",       "state",          "urgency",        "ranks",
          "nnodes",      "t_run",        "t_cleanup",      "expiration",     "duration",
          "annotations", "dependencies", "exception_type", "exception_note", "exception_severity"};
}

void read_flux_jobs(SiteState& site, const Json& jobs, const std::string& tag, Time now,
                    const FluxJobQueries& ask) {
  site.overrun = cleaning_up;
  std::int64_t position = 0;  // Flux lists pending jobs in the order of its queue
  for (const Json& job : jobs) {
    const std::int64_t id = job.at("id");
    const int state = job.at("state");
    const std::string ranks = to_idset(parse_idset(job.value("ranks", "")));
    const Interval interval{time_of(at_path(job, "/t_run"), {}), time_of(at_path(job, "/expiration"), never)};
    const Time estimate = time_of(at_path(job, "/annotations/sched/t_estimate"), never);
    if (state == sched_state) ++position;
    if (const auto part = parse_native_name(tag, job.value("name", ""))) {
      site.jobs.push_back({*part, std::to_string(id), job.at("userid"), state_of(job), ranks, interval,
                           state == cleanup_state ? end_reason_in(ask.eventlog(id)) : end_reason_of(job),
                           pending_reason_of(job)});
      if (state == sched_state) site.jobs.back().queue_position = position;
      if (state == sched_state && estimate < never) site.jobs.back().estimated_start = estimate;
    }

    if ((state == run_state || state == cleanup_state) && !ranks.empty()) {
      const bool running = state == run_state;
      const Interval held{std::min(interval.start, now), std::max(interval.end, now + Seconds{1})};
      site.load.push_back({{ranks, held, false, fmt::format("its job {}", id), cleaning_up, running},
                           running ? SiteState::Load::Kind::taken : SiteState::Load::Kind::completing,
                           std::to_string(id),
                           std::min(time_of(at_path(job, "/t_cleanup"), now), now)});
    } else if (state == sched_state && estimate < never) {
      const Time end = after(estimate, time_of(at_path(job, "/duration"), never).time_since_epoch());
      const std::string planned =
          ask.planned_ranks(id).value_or(some_ranks(site.cluster, job.value("nnodes", 1)));
      site.load.push_back({{planned, {estimate, end}}, SiteState::Load::Kind::planned, std::to_string(id)});
    }
  }
}

}  // namespace tutti::agent

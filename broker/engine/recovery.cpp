#include "broker/engine/recovery.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace tutti::broker {
namespace {

// Which ids, attempts and event cursors were given out after the backup is unknown,
// so the counters leap past them.
constexpr std::int64_t leap = 1'000'000;
constexpr std::int64_t events_per_job = 100;

}  // namespace

void Recovery::begin() {
  if (std::exchange(history_.recovering, true)) return;
  journal_.log.push_back(
      {.level = LogLine::Level::warning,
       .text = "this store is behind what its agents have been told, as after restoring a backup; "
               "every job is held until an administrator runs `tutti recover`"});
  history_.changed = true;
  jobs_.next_id = successor(jobs_.next_id, leap);
  journal_.last_cursor += events_per_job * leap;
  federation_.end_all_sessions("the broker is holding every job");
}

void Recovery::take_report(const std::string& cluster, peer::Report report) {
  constexpr JobId highest_believable{std::int64_t{1} << 40};
  jobs_.next_id = std::max(jobs_.next_id, successor(std::min(report.highest_job, highest_believable)));
  reports_[cluster] = std::move(report);
}

client::ReplyBody Recovery::recover(bool force) {
  std::vector<std::string> missing;
  std::vector<const Cluster*> ahead_of_the_store;
  for (const auto& [name, cluster] : federation_.clusters()) {
    if (cluster.enrolled && !cluster.session) missing.push_back(name);
    if (cluster.session && cluster.joined.broker_is_behind) ahead_of_the_store.push_back(&cluster);
  }
  if (!history_.recovering && ahead_of_the_store.empty()) return client::Done{"there is nothing to recover"};
  if (history_.recovering && !missing.empty() && !force) {
    return client::Refusal{
        .text = fmt::format("clusters {} have not reported, and may have run jobs since the backup; "
                            "start their agents, or use --force",
                            fmt::join(missing, ", "))};
  }

  std::set<JobId> ended;
  for (const Cluster* cluster : ahead_of_the_store) catch_up_with(*cluster, ended);
  for (const auto& [id, job] : jobs_.unfinished()) {
    job->last_attempt = successor(job->last_attempt, leap);
    journal_.save(*job);
  }
  for (const auto& [last, array] : jobs_.arrays_to_split()) {
    array->last_attempt = successor(array->last_attempt, leap);
    journal_.save(*array);
  }
  reports_.clear();
  history_.recovering = false;
  federation_.accept_reported_positions();
  return client::Done{
      fmt::format("recovered; {} jobs that the store did not know, or that ran since it was saved, are ended",
                  ended.size()),
      {ended.begin(), ended.end()}};
}

// Bookings of jobs that the store does not know are only counted here.
// The agent's next session releases them.
void Recovery::catch_up_with(const Cluster& cluster, std::set<JobId>& ended) {
  const peer::Report& report = reports_[cluster.name];
  // The ids of an agent that last served another broker have nothing to do with this broker's jobs.
  const bool foreign = cluster.joined.relation == StoreHistory::Relation::foreign;
  for (const auto [id, attempt] : report.started) {
    Job* job = foreign ? nullptr : arrays_.find_or_split(id);
    if (job != nullptr && job->is_accepted() && !job->is_over() &&
        lifecycle_.recover_start(*job, attempt, cluster.name, report))
      ended.insert(id);
  }
  for (const peer::BookingStatus& booking : report.bookings) {
    if (foreign || !jobs_.state_of(booking.key.job)) ended.insert(booking.key.job);
  }
}

}  // namespace tutti::broker

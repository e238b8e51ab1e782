#include "broker/engine/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace tutti::broker {
namespace {

// Ids, attempts and cursors given out after the backup are unknown, so the counters leap past them.
constexpr std::int64_t leap = 1'000'000;
constexpr std::int64_t events_a_job = 100;

}  // namespace

void Recovery::begin() {
  if (std::exchange(world_.lineage.recovering, true)) return;
  world_.journal.warn(
      "",
      "this store is behind what its agents have been told, as after restoring a backup; every job "
      "is held until an administrator runs `tutti recover`");
  world_.lineage.changed = true;
  world_.jobs.next_id = successor(world_.jobs.next_id, leap);
  world_.journal.last_cursor += events_a_job * leap;
  for (auto& [name, cluster] : world_.federation.clusters()) {
    cluster.invitation.reset();
    world_.federation.end_session(cluster, "the broker is holding every job");
  }
}

void Recovery::note_report(const std::string& cluster, peer::Report report) {
  constexpr JobId highest_believable{std::int64_t{1} << 40};
  world_.jobs.next_id =
      std::max(world_.jobs.next_id, successor(std::min(report.highest_job, highest_believable)));
  reports_[cluster] = std::move(report);
}

std::variant<client::Done, client::Refusal> Recovery::recover(bool force) {
  std::vector<std::string> missing;
  std::vector<std::string> estranged;
  for (const auto& [name, cluster] : world_.federation.clusters()) {
    if (cluster.enrolled && !cluster.session) missing.push_back(name);
    if (cluster.session && cluster.joined.behind) estranged.push_back(name);
  }
  if (!world_.lineage.recovering && estranged.empty()) return client::Done{"there is nothing to recover"};
  if (world_.lineage.recovering && !missing.empty() && !force) {
    return client::Refusal{
        .text = fmt::format("clusters {} have not reported, and may have run jobs since the backup; "
                            "start their agents, or use --force",
                            fmt::join(missing, ", "))};
  }

  std::set<JobId> ended;
  for (const std::string& name : estranged) {
    const peer::Report& report = reports_[name];

    const bool foreign = world_.federation.at(name).joined.relation == Lineage::Relation::foreign;
    for (const auto [id, attempt] : report.started) {
      Tracked* job = foreign ? nullptr : world_.jobs.find(id);
      if (job != nullptr && !is_final(job->state) && account_for(*job, attempt, name, report))
        ended.insert(id);
    }
    for (const peer::Status& booking : report.bookings) {
      if (foreign || world_.jobs.find(booking.key.job) == nullptr) ended.insert(booking.key.job);
    }
  }
  for (const auto& [id, job] : world_.jobs.unfinished()) {
    job->last_attempt = successor(job->last_attempt, leap);
    world_.journal.save(*job);
  }
  reports_.clear();
  world_.lineage.recovering = false;
  world_.federation.forgive_all();
  return client::Done{
      fmt::format("recovered; {} jobs that the store did not know, or that ran since it was saved, are ended",
                  ended.size()),
      {ended.begin(), ended.end()}};
}

bool Recovery::account_for(Tracked& job, Attempt started, const std::string& cluster,
                           const peer::Report& report) {
  if (job.plan && job.plan->attempt == started) {
    // The plan that the store has did begin. Its next session tells how it is going.
    Plan& plan = *job.plan;
    const auto booking = std::ranges::find(report.bookings, job.booking(), &peer::Status::key);
    std::size_t index = 0;
    for (const Piece& piece : plan.pieces) {
      if (piece.cluster != cluster) continue;
      const bool waits = booking != report.bookings.end() && index < booking->parts.size() &&
                         booking->parts[index++].phase < peer::PartPhase::go_stored;
      if (!waits) plan.cued = std::max(plan.cued.value_or(Seconds{0}), piece.offset);
      job.ran_on[piece.name] = cluster;
    }
    job.last_cued = started;
    job.moving_from.reset();
    if (!plan.gathering && booking != report.bookings.end()) return false;
  } else if (started <= job.last_cued) {
    return false;
  }
  if (job.plan) job.plan->cued.reset();
  world_.lifecycle.finish(
      job, JobState::failed,
      {ReasonCode::restored,
       fmt::format("it ran on cluster {} after the broker's backup was made, and how it ended is not known",
                   cluster)});
  return true;
}

}  // namespace tutti::broker

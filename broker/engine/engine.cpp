#include "broker/engine/engine.hpp"

#include <fmt/format.h>

#include <utility>

#include "broker/engine/counter.hpp"
#include "broker/engine/persistence.hpp"
#include "broker/engine/recovery.hpp"
#include "broker/engine/reports.hpp"
#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

struct Engine::Machine {
  Machine(Settings settings, std::uint64_t seed) : world(std::move(settings), seed) {}

  // A new session: the agent lets go of what no plan wants, and every plan sees what the agent has of it.
  void on(Cluster& cluster, peer::Report report) {
    cluster.inventory = report.inventory;
    if (cluster.joined.behind) return recovery.note_report(cluster.name, std::move(report));
    std::map<JobId, const peer::Status*> known;
    for (const peer::Status& status : report.bookings) {
      if (wanted(cluster, status.key) != nullptr) {
        known.emplace(status.key.job, &status);
      } else {
        world.federation.send(cluster.name, peer::Release{status.key, world.policy().grace});
      }
    }
    for (const auto& [id, job] : world.jobs.unfinished()) {
      if (!job->is_live() || job->plan->leg_on(cluster.name) == nullptr) continue;
      const auto status = known.find(id);
      world.lifecycle.reconcile(*job, cluster.name, status == known.end() ? nullptr : status->second);
    }
  }

  void on(Cluster& cluster, const peer::Status& status) {
    Tracked* job = cluster.is_reachable() ? wanted(cluster, status.key) : nullptr;
    if (job != nullptr) world.lifecycle.observe(*job, cluster.name, status);
  }

  static void on(Cluster& cluster, peer::Inventory inventory) { cluster.inventory = std::move(inventory); }
  void on(Cluster& cluster, peer::FreeResources room) { scheduler.note_room(cluster, std::move(room)); }
  static void on(Cluster&, const peer::Hello&) {}

  template <class Answer>
    requires requires(Answer answer) { answer.ticket; }
  void on(Cluster& cluster, Answer answer) {
    const Ticket ticket = answer.ticket;
    world.federation.take_answer(cluster, ticket, std::move(answer));
  }

  Tracked* wanted(const Cluster& cluster, BookingKey booking) {
    Tracked* job = world.jobs.find(booking);
    const Leg* leg = job != nullptr ? job->plan->leg_on(cluster.name) : nullptr;
    return leg != nullptr && job->plan->is_committed(*leg) ? job : nullptr;
  }

  // Follows up every change to a job, so that whatever comes next sees indexes that are true.
  void settle() {
    while (const auto id = world.journal.pop_touched()) {
      Tracked* job = world.jobs.find(*id);
      if (job == nullptr) continue;
      const Instant due = world.lineage.recovering ? Instant{never} : world.lifecycle.advance(*job);
      timers.set(*id, std::min(due, scheduler.refile(*job)));
      if (!job->provisional || !is_final(job->state)) continue;
      world.jobs.erase(*id);
      if (successor(*id) == world.jobs.next_id) world.jobs.next_id = *id;
    }
  }

  void attend_to_clusters() {
    if (world.federation.has_met_lost_history()) recovery.begin();
    for (Cluster* cluster : world.federation.tick()) scheduler.note_change(*cluster);
    settle();
  }

  Effects step() {
    attend_to_clusters();
    while (const auto id = timers.pop_due(world.now())) {
      if (const Tracked* job = world.jobs.find(*id)) world.journal.touch(*job);
    }
    scheduler.line().wake_due();
    settle();
    for (bool again = !world.lineage.recovering; again;) {
      again = scheduler.cycle() || world.federation.finish_batch();
      if (world.federation.has_rounds_due()) {
        attend_to_clusters();
        again = true;
      }
      settle();
    }

    Journal& journal = world.journal;
    Effects effects{.writes = persistence.take_writes(),
                    .events = std::exchange(journal.events, {}),
                    .log = std::exchange(journal.log, {}),
                    .measurements = std::exchange(journal.measurements, {})};
    effects.wake = std::min(timers.next(), feed.publish(effects.events));
    if (!world.lineage.recovering) effects.wake = std::min(effects.wake, scheduler.wake());
    effects.frames = world.federation.flush(effects.wake);
    effects.replies = world.replies.take();
    return effects;
  }

  World world;
  Persistence persistence{world};
  Scheduler scheduler{world};
  Recovery recovery{world};
  Feed feed{world};
  Counter counter{world, scheduler, recovery, feed};
  Timers<JobId> timers;
};

Engine::Engine(Settings settings, const std::vector<std::string>& clusters, std::span<const Record> stored,
               std::uint64_t seed, Instant now)
    : machine_(std::make_unique<Machine>(std::move(settings), seed)) {
  set_clusters(clusters, now);
  if (machine_->persistence.load(stored, seed)) machine_->recovery.begin();
  machine_->feed.recall();
  machine_->scheduler.apply_policy();
  machine_->settle();
}

Engine::~Engine() = default;

void Engine::receive(const std::string& cluster, peer::AgentFrame frame, Instant now) {
  Federation& federation = machine_->world.federation;
  machine_->world.journal.now = now;
  Cluster* sender = federation.find(cluster);
  if (sender == nullptr) return;
  for (auto& message : federation.admit(*sender, std::move(frame))) {
    std::visit([&](auto& what) { machine_->on(*sender, std::move(what)); }, message);
    machine_->settle();
  }
  if (federation.has_met_lost_history()) machine_->recovery.begin();
}

void Engine::request(Caller caller, client::Request request, Instant now) {
  machine_->world.journal.now = now;
  machine_->counter.serve(std::move(caller), std::move(request));
  machine_->settle();
}

void Engine::set_clusters(const std::vector<std::string>& clusters, Instant now) {
  machine_->world.journal.now = now;
  machine_->world.federation.enroll_only(clusters);
}

void Engine::reload(Settings settings, Instant now) {
  World& world = machine_->world;
  world.journal.now = now;
  world.settings = std::move(settings);
  machine_->scheduler.apply_policy();
  machine_->settle();
}

Effects Engine::step(Instant now) {
  machine_->world.journal.now = now;
  return machine_->step();
}

client::Jobs Engine::jobs(const client::ListJobs& filter) const { return list_jobs(machine_->world, filter); }
std::vector<ClusterView> Engine::clusters() const { return list_clusters(machine_->world); }

std::optional<JobView> Engine::job(JobId id) const {
  const Tracked* job = machine_->world.jobs.find(id);
  if (job == nullptr || job->provisional) return std::nullopt;
  return view_of(machine_->world, *job, true);
}

std::map<JobState, std::int64_t> Engine::census() const {
  std::map<JobState, std::int64_t> counts;
  for (const auto& [id, job] : machine_->world.jobs.all()) counts[job.state] += job.provisional ? 0 : 1;
  return counts;
}

}  // namespace tutti::broker

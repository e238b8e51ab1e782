// Makes the broker's pieces, gives each the others that it needs, and runs them in the right order.
#include "broker/engine/engine.hpp"

#include <algorithm>
#include <iterator>

#include "broker/engine/agent_messages.hpp"
#include "broker/engine/persistence.hpp"
#include "broker/engine/request_handler.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

struct Engine::Impl {
  Impl(Settings initial, std::uint64_t seed, RecordReader read_record)
      : settings(std::move(initial)),
        federation(clock, settings.timing, history, journal.log, seed),
        descriptions(settings, std::move(read_record)) {}

  void load(std::span<const Record> stored, std::uint64_t run) {
    if (persistence.load(stored, run)) recovery.begin();

    std::vector<Event> past;
    for (const auto& [id, job] : jobs.all()) std::ranges::copy(job.history, std::back_inserter(past));
    events.restore(std::move(past));

    for (const auto& [id, job] : jobs.unfinished()) {
      remember_clusters_of(*job);
      dependencies.track(*job);
      if (job->is_booked()) arrays.apply_throttle(*job, true);
    }
    for (const auto& [last, array] : jobs.arrays_to_split())
      remember_clusters_of(Job::member_of(array, last));
  }

  void remember_clusters_of(const Job& job) {
    for (const PartSpec& part : job.spec->parts) {
      for (const std::string& name : part.clusters) federation.remember(name);
    }
    for (const PartTransfer& transfer : job.transfers) federation.remember(transfer.cluster);
    if (!job.plan()) return;
    for (const ClusterBooking& booking : job.plan()->bookings) federation.remember(booking.cluster);
  }

  void apply_policy() {
    usage.set_half_life(settings.policy.usage_half_life, next_second(clock.now()));
    scheduler.apply_policy(!history.recovering);
    follow_up_changes();
  }

  // Does what is due for each job that has changed, and updates the queue for it. That may change further
  // jobs. It runs after every event, so that whatever comes next finds the queue and the indexes true.
  void follow_up_changes() {
    while (const auto id = journal.pop_changed()) {
      JobEntry* job = jobs.find(*id);
      if (job == nullptr) continue;
      const Instant due = history.recovering ? Instant{never} : lifecycle.advance(*job);
      job_timers.set(*id, std::min(due, scheduler.job_changed(*job)));

      if (job->phase() == Phase::rejected) jobs.erase_rejected(*job);
    }
  }

  void check_clusters() {
    if (federation.has_met_lost_history()) recovery.begin();
    for (const Cluster* cluster : federation.tick()) scheduler.cluster_changed(*cluster);
    follow_up_changes();
  }

  void run_timers() {
    while (const auto id = job_timers.pop_due(clock.now())) {
      if (const Job* job = jobs.find(*id)) journal.mark_changed(*job);
    }
    scheduler.run_timers();
    follow_up_changes();
  }

  void settle_dependencies(WorkBudget& budget) {
    while (dependencies.settle(budget)) follow_up_changes();
  }

  // Runs scheduling cycles until every job that is due has to wait for an answer from a cluster, or until the
  // budget is spent.
  void schedule(WorkBudget& budget) {
    for (bool again = true; again;) {
      again = scheduler.cycle(budget) || federation.finish_batch();
      if (federation.has_rounds_due()) {
        check_clusters();
        again = true;
      }
      follow_up_changes();
    }
    scheduler.explain_waiting_jobs();
  }

  // Each kind of work has a budget of its own, so that none can starve another.
  Effects step() {
    const std::int64_t searching = finder.resume();
    check_clusters();
    run_timers();
    WorkBudget settling(steps_at_a_stretch);
    settle_dependencies(settling);
    WorkBudget scheduling(steps_at_a_stretch);
    if (!history.recovering) schedule(scheduling);

    Effects effects = take_effects();
    effects.steps = searching + settling.spent() + scheduling.spent();
    if (scheduling.is_spent() || dependencies.is_settling() || finder.has_searches_to_resume())
      effects.wake = clock.now();
    return effects;
  }

  Effects take_effects() {
    notifier.observe(journal.events);
    // After a restart, a dependent that has yet to be told would look for the job that it waits for.
    if (!dependencies.is_settling()) persistence.forget_old_jobs();
    // A deposed leader may not know that its successor has accepted the same job, so a refusal must pass the
    // store's fence too.
    if (settings.shares_store &&
        std::ranges::count(journal.measurements, Measurement::Kind::refusal, &Measurement::kind) > 0)
      history.changed = true;
    Effects effects{.writes = persistence.take_writes(),
                    .notifications = notifier.take_due(),
                    .events = std::exchange(journal.events, {}),
                    .log = std::exchange(journal.log, {}),
                    .measurements = std::exchange(journal.measurements, {})};
    effects.wake = std::min({job_timers.next(), notifier.next_wake(), events.publish(effects.events)});
    // Jobs are shown as of the last step, so steps go on even with no cluster to talk to.
    if (const Millis heartbeat = settings.timing.heartbeat; heartbeat > Millis{0})
      effects.wake = std::min(effects.wake, clock.now() + heartbeat);
    if (!history.recovering) effects.wake = std::min(effects.wake, scheduler.next_wake());
    // An agent hears of each write before any user does, so that it can tell if the write is lost.
    if (settings.shares_store && !effects.writes.empty()) federation.announce_position();
    effects.frames = federation.flush(effects.wake);
    effects.replies = requests.take_replies();
    return effects;
  }

  // State.
  Clock clock;
  Settings settings;
  StoreHistory history;
  Journal journal{clock};
  Federation federation;
  UsageHistory usage;
  JobTable jobs;
  DescriptionStore descriptions;
  QuotaTracker quotas{settings.policy};
  EventFeed events{clock};
  Timers<JobId> job_timers;

  // The pieces that act on it.
  Lifecycle lifecycle{clock, settings, federation, journal, usage, descriptions};
  Dependencies dependencies{jobs, journal};
  Arrays arrays{settings.bounds, jobs, journal, dependencies};
  Notifier notifier{clock, settings, jobs, journal};
  Predictor predictor{clock};
  WindowFinder finder{clock, settings, federation, jobs, quotas, predictor};
  FeasibilityChecker feasibility{clock, federation, finder, true};
  Scheduler scheduler{clock, settings, federation, jobs,      lifecycle,    journal,
                      usage, quotas,   finder,     predictor, dependencies, arrays};
  Persistence persistence{clock, settings, history, jobs, journal, usage, descriptions, notifier};
  Recovery recovery{history, federation, jobs, lifecycle, journal, arrays};
  Views views{clock, settings, history, federation, jobs, usage, scheduler.reasons()};

  // Where events come in.
  StreamAccess stream_access{clock, federation, jobs};
  AgentMessageHandler agent_messages{settings.policy, federation, jobs, lifecycle, scheduler, recovery};
  RequestHandler requests{
      settings.bounds,
      federation,
      jobs,
      {.submit{clock, settings, federation, jobs, lifecycle, journal, feasibility, dependencies, scheduler},
       .windows{clock, settings.policy, federation, quotas, finder, feasibility},
       .update{clock, settings.policy, federation, jobs, lifecycle, finder, feasibility, dependencies,
               scheduler},
       .extend{clock, settings.policy, federation, jobs, lifecycle, quotas},
       .relay{clock, settings.timing, federation},
       .views = views,
       .events = events,
       .recovery = recovery,
       .lifecycle = lifecycle,
       .scheduler = scheduler,
       .arrays = arrays,
       .descriptions = descriptions}};
};

Engine::Engine(Settings settings, const std::vector<std::string>& clusters, std::span<const Record> stored,
               std::uint64_t seed, Instant now, RecordReader read_record)
    : impl_(std::make_unique<Impl>(std::move(settings), seed, std::move(read_record))) {
  set_clusters(clusters, now);
  impl_->load(stored, seed);
  impl_->apply_policy();
}

Engine::~Engine() = default;

void Engine::receive(const std::string& cluster, peer::AgentFrame frame, Instant now) {
  impl_->clock.set(now);
  const Cluster* sender = impl_->federation.find(cluster);
  if (sender == nullptr) return;
  for (auto& message : impl_->federation.receive(*sender, std::move(frame))) {
    impl_->agent_messages.handle(*sender, std::move(message));
    impl_->follow_up_changes();
  }
  if (impl_->federation.has_met_lost_history()) impl_->recovery.begin();
}

void Engine::request(Caller caller, client::Request request, Instant now) {
  impl_->clock.set(now);
  impl_->requests.handle(std::move(caller), std::move(request));
  impl_->follow_up_changes();
}

void Engine::finish_notification(std::int64_t id, const std::optional<std::string>& failure, Instant now) {
  impl_->clock.set(now);
  impl_->notifier.finish(id, failure);
}

void Engine::set_clusters(const std::vector<std::string>& clusters, Instant now) {
  impl_->clock.set(now);
  impl_->federation.enroll_only(clusters);
}

void Engine::reload(Settings settings, Instant now) {
  impl_->clock.set(now);
  impl_->settings = std::move(settings);
  impl_->apply_policy();
}

void Engine::count_write() { impl_->history.changed = true; }

Effects Engine::step(Instant now) {
  impl_->clock.set(now);
  return impl_->step();
}

StreamAccess& Engine::stream_access(Instant now) {
  impl_->clock.set(now);
  return impl_->stream_access;
}

client::Jobs Engine::jobs(const client::ListJobs& filter) const { return impl_->views.jobs(filter); }

std::optional<JobView> Engine::job(JobId id) const { return impl_->views.job(id); }

std::vector<ClusterView> Engine::clusters() const { return impl_->views.clusters(); }

std::map<JobState, std::int64_t> Engine::jobs_by_state() const { return impl_->views.jobs_by_state(); }

}  // namespace tutti::broker

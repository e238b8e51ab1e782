#include "broker/engine/views.hpp"
#include "broker/jobs/idling.hpp"
#include "broker/placement/work_budget.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tutti::broker {
namespace {

JobState state_of_ended(const Job& job, const PlannedPart& part) {
  const Outcome& outcome = *part.status.outcome;
  const JobState verdict = job.plan()->verdict ? job.plan()->verdict->state : JobState::failed;
  const bool auxiliary = job.spec->parts[part.part].auxiliary;
  switch (outcome.ending) {
    case Ending::exited:
      return outcome.exit_code == 0 ? JobState::completed : JobState::failed;
    case Ending::timed_out:
      return auxiliary ? JobState::completed : JobState::timeout;
    case Ending::lost:
      return verdict == JobState::cancelled ? verdict : JobState::failed;
    case Ending::stopped:
    case Ending::unstarted:
      break;
  }
  // A part that was stopped because another one failed is not to blame.
  return verdict == JobState::failed ? JobState::cancelled : verdict;
}

JobState state_of(const Job& job, const PlannedPart& part) {
  if (part.ended()) return state_of_ended(job, part);
  if (part.status.began) return JobState::running;
  // The job runs, and this part belongs to a later stage.
  if (job.state() == JobState::running)
    return job.plan()->has_go(part) ? JobState::starting : JobState::reserved;
  return job.state();
}

PartView part_view(const Job& job, const Plan& plan, const PlannedPart& part) {
  const auto& status = part.status;
  const JobState state = state_of(job, part);
  // The signal that stopped an auxiliary part at the end of its job is no exit code of its own.
  const bool exited =
      status.outcome && (status.outcome->ending != Ending::stopped || state != JobState::completed);
  PartView view{
      .name = part.name,
      .cluster = part.cluster,
      .hosts = status.hosts,
      .state = state,
      .exit_code = exited ? status.outcome->exit_code : std::nullopt,
      .guarantee = plan.booking_on(part.cluster)->placeholder ? Guarantee::estimated : Guarantee::reserved,
      .native_id = status.native_id,
      .size = status.size,
      .reservation = status.reservation};
  const auto transfer = std::ranges::find(job.transfers, part.name, &PartTransfer::part);
  if (transfer != job.transfers.end() && !transfer->progress.done)
    view.transfer = {transfer->step == peer::TransferStep::stage_out, transfer->progress.bytes,
                     transfer->progress.total};
  if (status.began && part.ended())
    view.finished = this_second(status.finished.value_or(job.finished.value_or(*status.began)));
  if (job.state() != JobState::pending) {
    view.start = plan.interval_of(part).start;
    view.end = plan.interval_of(part).end;
  }
  return view;
}

std::int64_t whole_seconds(Millis time) { return std::chrono::round<Seconds>(time).count(); }

PlaceholderView placeholder_view(const Job& job, const PlannedPart& part, Instant now) {
  using enum PlaceholderView::State;
  PlaceholderView view{.state = idling, .idle_seconds = whole_seconds(time_idled(job, part, now))};
  if (part.idle_since) return view;
  view.state = job.plan()->booking_on(part.cluster)->placeholders.withheld ? withheld : queued;
  view.position = part.status.queue_position;
  view.estimated_start = part.status.estimated_start;
  return view;
}

void add_site_reason(JobView& view, const PlannedPart& part) {
  const Blocker& blocker = view.blockers.emplace_back(
      Blocker{part.name, part.cluster, ReasonCode::site_pending,
              fmt::format("part {} waits on cluster {}, and the site's reason is {}", part.name, part.cluster,
                          part.status.waits_for->code)});
  view.reason += (view.reason.empty() ? "" : "; ") + blocker.detail;
  if (view.reason_code.empty()) view.reason_code = blocker.code;
}

// From the first part's start to the last part's end.
std::optional<std::int64_t> elapsed_seconds(const Job& job, Instant now) {
  if (!job.plan()) return std::nullopt;
  Instant first = never;
  Instant last{};
  for (const PlannedPart& part : job.plan()->parts) {
    if (!part.status.began) continue;
    first = std::min(first, *part.status.began);
    last = std::max(last, part.status.finished.value_or(job.finished.value_or(now)));
  }
  return first < never ? std::optional{whole_seconds(std::max(last - first, Millis{0}))} : std::nullopt;
}

void count_running(CurrentUse& use, const Job& job) {
  ++use.running_jobs;
  for (const PlannedPart& part : job.plan()->parts) {
    if (job.plan()->has_go(part) && !part.ended()) use.running += part.charge;
  }
}

}  // namespace

JobView Views::brief_view_of(const Job& job) {
  JobView view{.id = job.id, .state = job.state(), .attempt = job.run, .resubmitted_as = job.resubmitted_as};
  if (job.array) view.array = {job.array->id, job.array->index_of(job.id)};
  return view;
}

JobView Views::view_of(const Job& job, Reason reason) const {
  const JobSpec& spec = *job.spec;
  JobView view = brief_view_of(job);
  view.name = spec.name;
  view.user = job.user;
  view.bank = spec.bank;
  view.queue = spec.queue;
  view.priority = job.priority;
  view.labels = spec.labels;
  view.reason = std::move(reason.text);
  view.reason_code = reason.code;
  view.blockers = std::move(reason.blockers);
  view.submitted = this_second(job.submitted);
  view.elapsed_seconds = elapsed_seconds(job, clock_.now());
  view.restarts = job.restarts;
  view.idle_seconds = whole_seconds(time_idled(job, clock_.now()));
  if (spec.idle_budget) view.idle_budget_seconds = spec.idle_budget->of(*spec.duration).count();
  if (job.finished) view.finished = this_second(*job.finished);
  if (history_.recovering && !job.is_over()) {
    view.reason_code = ReasonCode::recovering;
    view.reason =
        "the broker was restored from a backup, and holds every job until an administrator runs `tutti "
        "recover`";
    view.blockers.clear();
  }

  if (!job.plan()) {
    for (const PartSpec& part : spec.parts)
      view.parts.push_back({part.name, part.clusters.size() == 1 ? part.clusters[0] : "", "", job.state()});
    return view;
  }

  const Plan& plan = job.moving_from() != nullptr ? *job.moving_from() : *job.plan();
  for (const PlannedPart& part : plan.parts) {
    view.parts.push_back(part_view(job, plan, part));
    if (job.is_pending() && job.moving_from() == nullptr && plan.booking_on(part.cluster)->placeholder)
      view.parts.back().placeholder = placeholder_view(job, part, clock_.now());
    if (part.status.waits_for && !part.ended() && job.is_booked() &&
        federation_.at(part.cluster).is_reachable())
      add_site_reason(view, part);
  }
  if (job.state() != JobState::pending) {
    view.start = plan.start;
    view.end = plan.end();
  }
  return view;
}

// Such a member waits behind the last one that was split off in its turn, and for the same thing.
Reason Views::reason_of_unsplit(const JobArray& array) const {
  const JobEntry* ahead = jobs_.find(successor(array.next, -1));
  const auto paired =
      std::ranges::find(array.spec->dependencies, Dependency::Kind::aftercorr, &Dependency::kind);
  if (paired != array.spec->dependencies.end() && ahead != nullptr && ahead->unmet_dependencies > 0)
    return {ReasonCode::dependency, fmt::format("it waits for its counterpart in array {}[]", paired->job)};
  if (ahead != nullptr && ahead->phase() == Phase::queued && ahead->spec == array.spec)
    return reasons_.of(*ahead);
  return {ReasonCode::queued, "it waits for its turn to be planned"};
}

std::optional<JobView> Views::job(JobId id) const {
  if (jobs_.is_unsplit(id)) {
    const auto array = jobs_.array_of(id);
    return view_of(Job::member_of(array, id), reason_of_unsplit(*array));
  }
  const JobEntry* job = jobs_.find(id);
  if (job == nullptr || !job->is_accepted()) return std::nullopt;
  JobView view = view_of(*job, reasons_.of(*job, job->spec->dependencies.size()));
  view.history = job->history;
  return view;
}

std::map<JobState, std::int64_t> Views::jobs_by_state() const { return jobs_.counts_by_state(); }

std::string Views::why_down(const Cluster& cluster) const {
  if (cluster.ever_heard && federation_.is_rejoining(cluster))
    return "the broker has been away, and its agent has yet to rejoin";
  return cluster.why_down(settings_.timing);
}

std::vector<ClusterView> Views::clusters() const {
  std::vector<ClusterView> views;
  for (const auto& [name, cluster] : federation_.clusters()) {
    if (!cluster.enrolled) continue;
    const peer::Inventory& inventory = cluster.inventory;
    views.push_back({name, cluster.up, why_down(cluster), inventory.backend, inventory.guarantee,
                     inventory.size, inventory.drains,
                     cluster.ever_heard ? std::optional{cluster.last_heard} : std::nullopt,
                     cluster.clock.estimate()});
  }
  return views;
}

client::PolicyInUse Views::policy() const {
  std::map<std::string, CurrentUse> by_queue;
  std::map<std::string, CurrentUse> by_bank;
  std::map<std::pair<std::string, std::string>, CurrentUse> by_member;
  const auto uses_of = [&](const JobTable::QueueAndMember& key) {
    return std::array{&by_queue[key.queue], &by_bank[key.bank], &by_member[{key.bank, key.user}]};
  };
  for (const auto& [key, count] : jobs_.waiting_counts()) {
    for (CurrentUse* use : uses_of(key)) use->waiting_jobs += count;
  }
  for (const Job& job : jobs_.active()) {
    if (!job.has_begun()) continue;
    for (CurrentUse* use : uses_of({job.spec->queue, job.spec->bank, job.user})) count_running(*use, job);
  }

  const Policy& policy = settings_.policy;
  client::PolicyInUse report{std::string(to_word(policy.queue_policy))};
  for (const auto& [name, rules] : policy.queues) {
    report.queues.push_back({name, name == policy.default_queue, rules.default_duration, rules.max_duration,
                             rules.min_size, rules.max_size, rules.properties, by_queue[name]});
  }
  auto node_seconds = usage_.decayed_by_bank(jobs_.running_usage(clock_.now()), next_second(clock_.now()));
  for (const BankRules& bank : policy.banks) {
    report.banks.push_back({bank.name, bank.shares, node_seconds[bank.name] / 3600, bank.guarantee,
                            bank.limits, bank.user_limits, by_bank[bank.name]});
    for (const std::string& user : bank.users)
      report.banks.back().users.push_back({user, by_member[{bank.name, user}]});
  }
  return report;
}

client::Usage Views::usage(Interval period) const {
  period = whole_hours(period);
  return {period, usage_.report(jobs_.running_usage(clock_.now()), period)};
}

}  // namespace tutti::broker

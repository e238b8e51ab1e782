#include "broker/engine/reports.hpp"

#include <algorithm>

#include "broker/engine/evictions.hpp"

namespace tutti::broker {
namespace {

JobState state_of_ended(const Job& job, const Piece& piece) {
  const Outcome& outcome = *piece.status.outcome;
  const JobState verdict = job.plan->verdict ? job.plan->verdict->state : JobState::failed;
  const bool auxiliary = job.spec->parts[piece.part].auxiliary;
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
  return verdict == JobState::failed ? JobState::cancelled : verdict;
}

JobState state_of(const Job& job, const Piece& piece) {
  if (piece.ended()) return state_of_ended(job, piece);
  if (piece.status.began) return JobState::running;
  if (job.state == JobState::running)
    return job.plan->has_cued(piece) ? JobState::starting : JobState::reserved;
  return job.state;
}

PartView view_of(const Job& job, const Plan& plan, const Piece& piece) {
  const auto& status = piece.status;
  // The signal that stopped an auxiliary part is no exit code of its own.
  const bool exited = status.outcome && (status.outcome->ending != Ending::stopped ||
                                         state_of(job, piece) != JobState::completed);
  PartView view{piece.name,
                piece.cluster,
                status.hosts,
                state_of(job, piece),
                {},
                {},
                exited ? status.outcome->exit_code : std::nullopt,
                plan.leg_on(piece.cluster)->placeholder ? Guarantee::estimated : Guarantee::reserved,
                status.native_id,
                status.size};
  if (job.state != JobState::pending) {
    view.start = plan.stretch(piece).start;
    view.end = plan.stretch(piece).end;
  }
  return view;
}

void add_site_reason(JobView& view, const Piece& piece) {
  const Blocker& blocker = view.blockers.emplace_back(
      Blocker{piece.name, piece.cluster, ReasonCode::site_pending,
              fmt::format("part {} waits on cluster {}, and the site's reason is {}", piece.name,
                          piece.cluster, piece.status.waits_for->code)});
  view.reason += (view.reason.empty() ? "" : "; ") + blocker.detail;
  if (view.reason_code.empty()) view.reason_code = blocker.code;
}

bool passes(const Job& job, const client::ListJobs& filter) {
  const auto uses_cluster = [&] {
    if (job.plan) return job.plan->leg_on(filter.cluster) != nullptr;
    return std::ranges::any_of(job.spec->parts,
                               [&](const PartSpec& part) { return may_use(part, filter.cluster); });
  };
  return !job.provisional && (filter.user.empty() || job.user == filter.user) &&
         (filter.bank.empty() || job.spec->bank == filter.bank) &&
         (filter.cluster.empty() || uses_cluster()) &&
         (filter.states.empty() || std::ranges::find(filter.states, job.state) != filter.states.end());
}

void add_to(CurrentUse& use, const Job& job) {
  if (!job.has_begun()) {
    ++use.waiting_jobs;
    return;
  }
  ++use.running_jobs;
  for (const Piece& piece : job.plan->pieces) {
    if (job.plan->has_cued(piece) && !piece.ended()) use.running += piece.charge;
  }
}

}  // namespace

JobView view_of(const World& world, const Job& job, bool with_history) {
  const JobSpec& spec = *job.spec;
  JobView view{job.id,
               spec.name,
               job.user,
               spec.bank,
               spec.queue,
               job.priority,
               job.state,
               job.run,
               job.reason.text,
               job.reason.code,
               job.reason.blockers,
               this_second(job.submitted)};
  if (job.finished) view.finished = this_second(*job.finished);
  if (with_history) view.history = job.history;
  if (world.lineage.recovering && !is_final(job.state)) {
    view.reason_code = ReasonCode::recovering;
    view.reason =
        "the broker was restored from a backup, and holds every job until an administrator runs `tutti "
        "recover`";
    view.blockers.clear();
  }

  const Plan* plan = job.moving_from ? job.moving_from.get() : job.plan ? &*job.plan : nullptr;
  if (plan == nullptr) {
    for (const PartSpec& part : spec.parts) {
      view.parts.push_back({part.name, part.clusters.size() == 1 ? part.clusters[0] : "", "", job.state});
    }
    return view;
  }
  for (const Piece& piece : plan->pieces) {
    view.parts.push_back(view_of(job, *plan, piece));
    if (piece.status.waits_for && !piece.ended() && !world.lineage.recovering) add_site_reason(view, piece);
  }
  if (job.state != JobState::pending) {
    view.start = plan->start;
    view.end = plan->end();
  }
  return view;
}

client::Jobs list_jobs(const World& world, const client::ListJobs& filter) {
  const auto limit = std::clamp<std::int64_t>(filter.limit, 1, client::largest_page);
  client::Jobs page;
  const auto take = [&](const Job& job) {
    if (!passes(job, filter)) return;
    page.more = std::ssize(page.jobs) == limit;
    if (!page.more) page.jobs.push_back(view_of(world, job, false));
  };
  if (filter.all || std::ranges::any_of(filter.states, is_final)) {
    const auto& jobs = world.jobs.all();
    for (auto next = jobs.upper_bound(filter.after); next != jobs.end() && !page.more; ++next)
      take(next->second);
  } else {
    const auto& jobs = world.jobs.unfinished();
    for (auto next = jobs.upper_bound(filter.after); next != jobs.end() && !page.more; ++next)
      take(*next->second);
  }
  return page;
}

std::vector<ClusterView> list_clusters(const World& world) {
  std::vector<ClusterView> views;
  for (const auto& [name, cluster] : world.federation.clusters()) {
    if (!cluster.enrolled) continue;
    const peer::Inventory& inventory = cluster.inventory;
    views.push_back({name, cluster.up, cluster.why_down(world.settings.timing), inventory.backend,
                     inventory.guarantee, inventory.size, inventory.drains,
                     cluster.ever_heard ? std::optional{cluster.last_heard} : std::nullopt,
                     cluster.clock.estimate()});
  }
  return views;
}

client::PolicyInUse policy_in_use(const World& world) {
  std::map<std::string, CurrentUse> by_queue;
  std::map<std::string, CurrentUse> by_bank;
  std::map<std::pair<std::string, std::string>, CurrentUse> by_member;
  for (const auto& [id, job] : world.jobs.unfinished()) {
    if (job->provisional || is_final(job->state)) continue;
    for (CurrentUse* use :
         {&by_queue[job->spec->queue], &by_bank[job->spec->bank], &by_member[{job->spec->bank, job->user}]})
      add_to(*use, *job);
  }
  const Policy& policy = world.policy();
  client::PolicyInUse report{std::string(to_word(policy.queue_policy))};
  for (const auto& [name, rules] : policy.queues) {
    report.queues.push_back({name, name == policy.default_queue, rules.default_duration, rules.max_duration,
                             rules.min_size, rules.max_size, rules.properties, by_queue[name]});
  }
  auto recent = world.usage.decayed_by_bank(world.running_spells(), next_second(world.now()));
  for (const BankRules& bank : policy.banks) {
    report.banks.push_back({bank.name, bank.shares, recent[bank.name] / 3600, bank.guarantee, bank.limits,
                            bank.user_limits, by_bank[bank.name]});
    for (const std::string& user : bank.users)
      report.banks.back().users.push_back({user, by_member[{bank.name, user}]});
  }
  return report;
}

client::Usage usage_in(const World& world, Interval period) {
  period = whole_hours(period);
  return {period, world.usage.report(world.running_spells(), period)};
}

}  // namespace tutti::broker

// Choosing a start. holding.cpp takes it from there to the decision.
#include "broker/engine/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/admission.hpp"
#include "broker/engine/screening.hpp"

namespace tutti::broker {
namespace {

constexpr Seconds second_thoughts{60};

const Placement* preferred(const SearchResult& findings, Preference preference) {
  if (findings.placements.empty()) return nullptr;
  if (preference == Preference::earliest) return &findings.placements.front();
  return &*std::ranges::max_element(findings.placements, {},
                                    [](const Placement& layout) { return layout.window.length(); });
}

bool is_staggered(const JobSpec& spec) {
  return std::ranges::any_of(spec.parts, [](const PartSpec& part) { return part.offset > Seconds{0}; });
}

// Whether no cluster of the layout could have started it sooner, were all of them idle.
bool starts_now(const Placement& layout, const SearchRequest& brief) {
  return std::ranges::any_of(layout.parts, [&](const PlacedPart& piece) {
    return layout.window.start <=
           std::ranges::find(brief.clusters, piece.cluster, &CandidateCluster::name)->soonest;
  });
}

// Only a booking wakes powered-down nodes, so waiting for their window to come closer would be in vain.
bool waits_only_for_a_boot(World& world, const Plan& draft) {
  constexpr Seconds rounding{2};
  return std::ranges::any_of(draft.legs, [&](const Leg& leg) {
    const Cluster& cluster = world.federation.at(leg.cluster);
    return cluster.inventory.boot > Seconds{0} &&
           draft.start <= cluster.soonest(world.now()) + cluster.inventory.boot + rounding;
  });
}

Reason reason_not_to_gather(const Tracked& job, const Plan& draft) {
  if (!job.trial->reason.blockers.empty()) return job.trial->reason;
  if (job.spec->not_before >= draft.start) return reason_from({Hindrance::Kind::not_before}, job);
  return {ReasonCode::resources,
          fmt::format("its placeholders would idle too long: the rest of it can start only at {}",
                      to_text(draft.start))};
}

}  // namespace

Reason reason_beyond_depth() {
  return {ReasonCode::queue_order, "jobs ahead of it take every reservation that the queue policy allows"};
}

Reason reason_for_booking(const Plan& plan, std::vector<Blocker> blockers) {
  if (!blockers.empty()) return reason_from(std::move(blockers));

  return {ReasonCode::start_time,
          fmt::format("it is booked on {} for {}", plan.cluster_names(), to_text(plan.start))};
}

void Planner::begin(Tracked& job, Aim aim, std::vector<Cluster*> clusters) {
  job.trial = std::make_shared<Trial>(Trial{.aim = aim,
                                            .clusters = std::move(clusters),
                                            .replaces_plan = job.plan.has_value(),
                                            .seeks_sooner = job.plan && !job.plan->trouble,
                                            .yielding = line_.yielding_to(job)});
  trials_.emplace(job.id, &job);
  switch (aim.kind) {
    case Aim::Kind::top_up:
      return top_up(job);
    case Aim::Kind::preempt:
      job.preemption_tried_at = line_.epoch();
      return preempt(job);
    case Aim::Kind::earliest:
      job.surveyed_at = line_.epoch();
      job.promoted = false;
      if (aim.may_reserve && !job.spec->start && job.place != Place::reserved) set_places(job, 1);
      [[fallthrough]];
    case Aim::Kind::start_now:
      job.looked_at = line_.epoch();
      return survey(job);
  }
}

void Planner::survey(Tracked& job) {
  if (const Reason* known = line_.known_reason_to_park(job)) return wait(job, *known, Place::parked);
  const Trial& trial = *job.trial;
  SearchRequest brief = brief_for(world_, job, trial.clusters);
  brief.explain = job.provisional;
  if (job.spec->prefer == Preference::longest) brief.goal = SearchRequest::Goal::all;
  // Time alone can let a staggered job start, as a later stage slides past a booking, so it must learn when.
  if (trial.aim.kind == Aim::Kind::start_now && !is_staggered(*job.spec))
    brief.last_start = latest_soonest(world_, job);

  // A job with a choice need not wait for a slow cluster. One without can, having stepped out of the order.
  const bool has_choice =
      std::ranges::any_of(job.needs, [](const Need& need) { return need.clusters.size() != 1; });
  const bool waits = !has_choice || std::ranges::any_of(trial.clusters, [&](const Cluster* cluster) {
    return cluster->is_lagging(world_.now());
  });
  Errand errand{trial.yielding, waits ? world_.settings.timing.down_after : world_.settings.timing.patience};
  if (job.plan) {
    errand.replaces.push_back(job.booking());
    if (trial.seeks_sooner) brief.last_start = std::min(brief.last_start, job.plan->start - Seconds{1});
    // One that has lost a node keeps its time if it can.
    if (job.plan->trouble && !job.plan->outdated) brief.from = std::max(brief.from, job.plan->start);
  }
  run_survey(world_, std::move(brief), std::move(errand),
             while_on_trial(job, [this, &job](const WindowSearch& survey) { choose(job, survey); }));
}

void Planner::choose(Tracked& job, const WindowSearch& survey) {
  const SearchResult& findings = survey.result();
  const SearchRequest& brief = survey.request();
  const Aim aim = job.trial->aim;
  const Placement* layout = preferred(findings, job.spec->prefer);
  if (layout == nullptr) return find_no_place(job, findings);

  const Seconds longest = std::min({brief.longest, layout->window.length(), layout->longest});
  Plan draft = draft_plan(brief.shape, *layout, std::max(*job.spec->duration, longest));
  for (Leg& leg : draft.legs)
    draft.gathering |= leg.placeholder = world_.federation.at(leg.cluster).estimates();
  draft.firm = !draft.gathering && (starts_now(*layout, brief) ||
                                    (!aim.may_reserve && !job.plan && waits_only_for_a_boot(world_, draft)));
  job.trial->reason = reason_for_booking(draft, findings.blockers);
  job.vetted = true;

  if (draft.gathering && aim.may_start) return gather_placeholders(job, std::move(draft), *layout);
  if (draft.firm ? aim.may_start : aim.may_reserve) return hold(job, std::move(draft));
  const Instant opens = draft.start - (latest_soonest(world_, job) - world_.now());
  const Instant again = draft.firm ? Instant{never} : std::max(opens, world_.now() + Seconds{1});
  if (job.plan && !job.plan->trouble) {
    line_.look_again_at(job, again);
    return end(job);
  }
  wait(job, findings.blockers.empty() ? job.reason : reason_from(findings.blockers), Place::backlog, again);
}

void Planner::find_no_place(Tracked& job, const SearchResult& findings) {
  const JobSpec& spec = *job.spec;
  if (job.trial->seeks_sooner) return end(job);
  Reason reason = reason_from(findings.blockers);
  if (job.trial->aim.kind == Aim::Kind::start_now) {
    line_.note_no_room(job);
    return wait(job, std::move(reason), Place::backlog);
  }

  const bool all_heard =
      findings.unanswered.empty() && std::ranges::none_of(job.needs, [&](const Need& need) {
        return any_cluster(world_, need, [&](const Cluster& cluster) {
          return cluster.enrolled &&
                 std::ranges::find(job.trial->clusters, &cluster) == job.trial->clusters.end();
        });
      });
  if (job.provisional && all_heard && !evictions_.might_meet_deadline(job)) {
    end(job);
    return world_.turn_away(
        job, fmt::format("its {} cannot be met: {}", spec.start ? "start" : "deadline", reason.text));
  }
  if (!job.vetted && !job.provisional && all_heard) return vet_late(job);
  const bool parks = !spec.deadline && !spec.start && findings.exact && !findings.freed_resources_may_help;
  Instant again = findings.ask_again ? Instant{*findings.ask_again} : Instant{never};
  if (!parks) again = std::min(again, world_.now() + second_thoughts);
  wait(job, std::move(reason), parks ? Place::parked : Place::watching, again);
  if (job.place == Place::parked) line_.note_parked(job);
}

// It was accepted while a cluster was silent, and might have been refused.
void Planner::vet_late(Tracked& job) {
  vet(world_, job.user, job.spec, while_on_trial(job, [this, &job](Vetting vetting) {
        if (!vetting.complete) return wait(job, job.reason, Place::watching);
        end(job);
        if (vetting.refusal)
          return world_.lifecycle.finish(job, JobState::failed, *std::move(vetting.refusal));
        take_vetting(job, vetting);
        line_.look_again(job);
      }));
}

// Placeholders idle on a site's nodes, so they are sent only when the rest of the job could join them in
// time.
void Planner::gather_placeholders(Tracked& job, Plan draft, const Placement& layout) {
  if (job.plan && !job.plan->trouble) return end(job);
  Seconds idle_limit = forever;
  Time sites_start = layout.placeholders_start;
  for (const Leg& leg : draft.legs) {
    if (!leg.placeholder) continue;
    if (const auto other = gatherers_.find(leg.cluster);
        other != gatherers_.end() && other->second != job.id) {
      return wait(job,
                  reason_from({{"", leg.cluster, ReasonCode::placeholders,
                                fmt::format("job {} is gathering its placeholders on cluster {}",
                                            other->second, leg.cluster)}}),
                  Place::watching);
    }
    const Cluster& cluster = world_.federation.at(leg.cluster);
    idle_limit = std::min(idle_limit, cluster.inventory.idle_limit);
    if (sites_start <= job.spec->not_before) sites_start = cluster.soonest(world_.now());
  }
  // Waiting brings the end of a boot no closer, so that may use more of the placeholders' time.
  const Seconds may_idle = waits_only_for_a_boot(world_, draft) ? idle_limit * 3 / 4 : idle_limit / 2;
  if (const Seconds too_early = draft.start - sites_start - may_idle; too_early > Seconds{0}) {
    return wait(job, reason_not_to_gather(job, draft), Place::watching,
                world_.now() + std::min(too_early, second_thoughts));
  }
  draft.attempt = job.last_attempt = successor(job.last_attempt);
  job.trial->reason.code = ReasonCode::placeholders;
  job.trial->reason.text = "its placeholders wait in the queue of";
  for (Leg& leg : draft.legs) {
    if (leg.placeholder) job.trial->reason.text += " cluster " + leg.cluster;
  }
  if (job.plan) world_.lifecycle.withdraw(job, job.trial->reason);
  job.trial->draft = std::move(draft);
  decide(job);
  note_gatherer(job);
}

void Planner::note_gatherer(const Tracked& job) {
  if (job.is_waiting() && job.plan && std::ranges::any_of(job.plan->legs, &Leg::placeholder)) {
    for (const Leg& leg : job.plan->legs) {
      if (leg.placeholder) gatherers_[leg.cluster] = job.id;
    }
  } else if (std::erase_if(gatherers_, [&](const auto& entry) { return entry.second == job.id; }) > 0) {
    line_.note_gain(nullptr);
  }
}

// Every placeholder is at the barrier: hold the rest for now.
void Planner::top_up(Tracked& job) {
  Plan draft = *job.plan;
  draft.gathering = false;
  draft.firm = true;
  draft.start = std::max(next_second(world_.now()), job.spec->not_before.value_or(Time{}));
  for (const Leg& leg : draft.legs) {
    if (leg.placeholder) continue;
    const Cluster& cluster = world_.federation.at(leg.cluster);
    // A refusal may mean that its nodes are powered down, so every second try allows for their boot.
    const Seconds boot = job.refusals % 2 == 1 ? cluster.inventory.boot : Seconds{0};
    draft.start = std::max(draft.start, cluster.soonest(world_.now()) + boot);
  }
  job.trial->reason = reason_for_booking(draft, {});
  if (draft.start >= world_.lifecycle.last_go(job) || draft.end() > job.spec->deadline.value_or(never)) {
    return try_again(job, job.reason);
  }
  hold(job, std::move(draft));
}

void Planner::preempt(Tracked& job) {
  evictions_.plan(job, while_on_trial(job, [this, &job](std::optional<Plan> draft) {
                    if (!draft) return end(job);
                    job.trial->reason = {ReasonCode::preempting,
                                         "it starts once the jobs that it preempts have stopped"};
                    hold(job, *std::move(draft));
                  }));
}

void Planner::wait(Tracked& job, Reason reason, Place place, Instant until) {
  end(job);
  world_.accept(job);
  if (job.plan) world_.lifecycle.withdraw(job, reason);
  job.reason = std::move(reason);
  // What was given back during the trial may have come too late for it.
  const bool missed_a_gain = place != Place::backlog && line_.has_gained_since(job, job.looked_at);
  line_.file(job, missed_a_gain ? Place::backlog : place);
  if (missed_a_gain) line_.look_again(job);
  line_.look_again_at(job, until);
}

void Planner::set_places(Tracked& job, int places) {
  places_ += places - std::exchange(job.trial->places, places);
}

void Planner::end(Tracked& job) {
  set_places(job, 0);
  refund(job.trial->claims);
  job.trial.reset();
  trials_.erase(job.id);
  world_.journal.touch(job);
}

}  // namespace tutti::broker

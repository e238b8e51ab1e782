#include "broker/scheduler/placeholders.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "broker/scheduler/eligibility.hpp"

namespace tutti::broker {
namespace {

Reason reason_not_to_submit_yet(const JobEntry& job, const Plan& draft) {
  if (const Reason& found = job.planning->explanation.reason; !found.blockers.empty()) return found;
  if (job.spec->not_before >= draft.start) return reason_from({not_before_blocker(*job.spec)});
  return {ReasonCode::resources,
          fmt::format("its placeholders would idle too long: the rest of it can start only at {}",
                      to_text(draft.start))};
}

Time first_start_of(const peer::Answer& answer) {
  const WindowPage& page = answer.page;
  return std::clamp(page.windows.empty() ? page.known_until : page.windows.front().start, Time{}, never);
}

}  // namespace

bool waits_only_for_boot(const Federation& federation, const Plan& draft, Instant now) {
  constexpr Seconds rounding{2};
  return std::ranges::any_of(draft.bookings, [&](const ClusterBooking& booking) {
    const Cluster& cluster = federation.at(booking.cluster);
    return cluster.inventory.boot > Seconds{0} &&
           draft.start <= cluster.earliest_start(now) + cluster.inventory.boot + rounding;
  });
}

// A running placeholder keeps a site's nodes idle, so placeholders are submitted only when the rest of the
// job could join them well within the sites' idle limit.
void PlaceholderPlanner::submit(JobEntry& job, Plan draft, const Placement& placement, bool under_limits) {
  if (job.is_booked() && !job.plan()->must_move) return attempts_.end(job);

  const Instant now = clock_.now();
  if (const auto conflict = turns_.conflict(job.id, draft)) {
    const auto text =
        fmt::format("job {} is gathering its placeholders on cluster {}", conflict->job, conflict->cluster);
    job.planning->explanation.in_the_way = {conflict->job};
    return attempts_.leave_pending(job,
                                   reason_from({{"", conflict->cluster, ReasonCode::placeholders, text}}),
                                   QueueList::blocked, now + longest_wait_while_blocked);
  }

  Seconds idle_limit = forever;
  Time placeholders_start = placement.placeholders_start;
  for (const ClusterBooking& booking : draft.bookings) {
    if (!booking.placeholder) continue;
    const Cluster& cluster = federation_.at(booking.cluster);
    idle_limit = std::min(idle_limit, cluster.inventory.idle_limit);
    // A site knows nothing of the job's not-before, and would start the placeholder as soon as it can.
    if (placeholders_start <= job.spec->not_before) placeholders_start = cluster.earliest_start(now);
  }
  // Inputs set out only once the job is booked, so waiting here would bring them no closer.
  if (has_inputs(*job.spec)) {
    for (const ClusterBooking& booking : draft.bookings)
      placeholders_start =
          std::max(placeholders_start, earliest_start_with_inputs(job, federation_.at(booking.cluster), now));
  }

  // Waiting brings the end of a boot no closer, so a boot may use up more of the idle limit.
  Seconds may_idle = waits_only_for_boot(federation_, draft, now) ? idle_limit * 3 / 4 : idle_limit / 2;
  if (const auto allowance = idle_allowance(job, draft, federation_, now))
    may_idle = std::min(may_idle,
                        std::max(*allowance / 2, shortest_wait(draft, federation_) - placeholder_lead / 2));
  // Sites' own queues will decide when placeholders meet, so these need no common window to set out.
  const auto placeholders = std::ranges::count_if(
      draft.parts, [&](const PlannedPart& part) { return draft.booking_on(part.cluster)->placeholder; });
  const bool are_timed = settings_.times_placeholders && placeholders > 1;
  const bool needs_window = !are_timed || under_limits || placeholders < std::ssize(draft.parts);
  const Time needed_at = needs_window ? draft.start : job.spec->not_before.value_or(Time{});
  if (const Seconds too_early = needed_at - placeholders_start - may_idle; too_early > Seconds{0}) {
    return attempts_.leave_pending(job, reason_not_to_submit_yet(job, draft), QueueList::blocked,
                                   now + std::min(too_early, longest_wait_while_blocked));
  }

  if (job.is_booked()) lifecycle_.requeue(job, {ReasonCode::placeholders, *job.plan()->must_move});
  draft.attempt = job.last_attempt = successor(job.last_attempt);
  const bool withheld = are_timed || (settings_.times_placeholders && has_inputs(*job.spec));
  for (ClusterBooking& booking : draft.bookings) {
    if (booking.placeholder)
      booking.placeholders = {.withheld = withheld, .sent_at = withheld ? Instant{} : now};
  }
  job.planning->draft = std::move(draft);
  committer_.commit(job);
  update(job);
}

PlaceholderPlanner::Review::Review(const Plan& plan) {
  for (const PlannedPart& part : plan.parts)
    parts.emplace_back(part.idle_since.has_value(), part.status.estimated_start);
  for (const ClusterBooking& booking : plan.bookings) withheld.push_back(booking.placeholders.withheld);
}

std::optional<PlanningGoal> PlaceholderPlanner::goal_for(const JobEntry& job) const {
  if (has_gathered(job) && transfer_under_way(job, peer::TransferStep::stage_in) == nullptr)
    return PlanningGoal{PlanningGoal::Kind::join_placeholders};
  if (!settings_.times_placeholders) return std::nullopt;
  const auto last = reviews_.find(job.id);
  const Review present(*job.plan());
  const bool holds = last != reviews_.end() && clock_.now() < last->second.expires &&
                     last->second.parts == present.parts && last->second.withheld == present.withheld;
  return holds ? std::nullopt : std::optional{PlanningGoal{PlanningGoal::Kind::time_placeholders}};
}

Instant PlaceholderPlanner::next_review(const JobEntry& job) const {
  const auto last = reviews_.find(job.id);
  return last != reviews_.end() ? last->second.expires : Instant{};
}

void PlaceholderPlanner::review(JobEntry& job) {
  const Plan& plan = *job.plan();
  // Reading a site again costs its controller some calls, so that is kept for when nodes are at stake.
  const auto has_just_started = [&](const PlannedPart& part) {
    return part.idle_since > clock_.now() - placeholder_lead;
  };
  const bool is_urgent = !reviews_.contains(job.id) || std::ranges::any_of(plan.parts, has_just_started);
  std::vector<Federation::AddressedMessage> probes;
  for (const ClusterBooking& booking : plan.bookings) {
    const Cluster& cluster = federation_.at(booking.cluster);
    const Time from = cluster.earliest_start(clock_.now());
    const std::vector<Demand> demands = booking_request(job, plan, booking).demands;
    std::vector<peer::Question> questions{{.demands = demands, .from = from, .limit = 1}};
    if (booking.placeholders.withheld && demands.size() > 1) {
      for (const Demand& demand : demands)
        questions.push_back({.demands = {demand}, .from = from, .limit = 1});
    }
    probes.push_back({&cluster, peer::Probe{.user = job.user,
                                            .duration = plan.duration,
                                            .replaces = {job.key_of(booking)},
                                            .questions = std::move(questions),
                                            .grace = settings_.policy.grace,
                                            .wants_fresh_view = is_urgent}});
  }

  const auto on_answers = [this, &job, attempt = plan.attempt](Federation::Answers answers) {
    if (job.plan_number() != attempt) return attempts_.end(job);
    OfferedStarts offered;
    for (std::size_t index = 0; const ClusterBooking& booking : job.plan()->bookings) {
      const auto* offer = answer_as<peer::Offer>(answers[index++]);
      OfferedStart& start = offered[booking.cluster];
      if (offer == nullptr || offer->answers.empty()) continue;
      const peer::Answer& answer = offer->answers.front();
      start.all_parts = first_start_of(answer);
      for (const peer::Answer& each : offer->answers)
        start.any_part = std::min(start.any_part, first_start_of(each));
      if (!answer.obstacle || !answer.obstacle->permanent) continue;
      attempts_.end(job);
      return lifecycle_.requeue(
          job, {ReasonCode::booking_lost,
                fmt::format("cluster {} no longer suits it: {}", booking.cluster, answer.obstacle->text)});
    }
    attempts_.end(job);
    carry_out(job, offered);
  };
  federation_.ask(std::move(probes), settings_.timing.down_after, while_planning(job, on_answers));
}

void PlaceholderPlanner::carry_out(JobEntry& job, const OfferedStarts& offered) {
  const Instant now = clock_.now();
  if (now + job.plan()->duration > job.spec->deadline.value_or(never))
    return lifecycle_.requeue(
        job, {ReasonCode::deadline, "its placeholders have not met in time for its deadline"});
  const PlaceholderTiming timing = time_placeholders(job, offered, federation_, now);
  if (timing.meeting < never) Lifecycle::set_estimated_start(job, timing.meeting);
  for (const std::string& cluster : timing.to_send)
    lifecycle_.send_placeholders(job, cluster, offered.at(cluster).all_parts);

  const Reason too_soon{ReasonCode::placeholders,
                        timing.meeting < never
                            ? fmt::format("cluster {} is not expected to be ready before {}",
                                          timing.last_cluster, to_text(timing.meeting))
                            : fmt::format("cluster {} has no start for it", timing.last_cluster)};
  const bool awaits_a_queue =
      timing.meeting < never && job.plan()->booking_on(timing.last_cluster)->placeholder;
  const bool awaits_inputs = timing.meeting < never && timing.awaits_inputs;
  if (!awaits_a_queue && !awaits_inputs &&
      std::ranges::none_of(job.plan()->bookings, &ClusterBooking::has_placeholders_sent))
    return lifecycle_.give_up_booking(job, timing.last_cluster, too_soon);
  for (const std::string& cluster : timing.to_withdraw) {
    lifecycle_.give_up_booking(job, cluster, too_soon);
    if (!job.is_booked()) return;
  }
  update(job);
  reviews_.insert_or_assign(job.id, Review(*job.plan())).first->second.expires = timing.look_again;
}

void PlaceholderPlanner::join(JobEntry& job) {
  const Instant now = clock_.now();
  Plan draft = *job.plan();
  draft.kind = Plan::Kind::firm;
  draft.start = std::max(next_second(now), job.spec->not_before.value_or(Time{}));
  for (const ClusterBooking& booking : draft.bookings) {
    if (booking.placeholder) continue;
    const Cluster& cluster = federation_.at(booking.cluster);
    // A refused hold may mean that the nodes are powered down, so every second try allows for their boot.
    const Seconds boot = job.refused_holds % 2 == 1 ? cluster.inventory.boot : Seconds{0};
    draft.start = std::max(draft.start, cluster.earliest_start(now) + boot);
  }

  if (draft.start >= lifecycle_.barrier_deadline(job) || draft.end() > job.spec->deadline.value_or(never))
    return attempts_.retry(job);
  committer_.hold(job, std::move(draft));
}

void PlaceholderPlanner::update(const JobEntry& job) {
  if (job.phase() != Phase::gathering) reviews_.erase(job.id);
  if (turns_.update(job)) queue_.resources_freed_everywhere();
}

}  // namespace tutti::broker

#include "broker/scheduler/committer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "broker/jobs/idling.hpp"

namespace tutti::broker {
namespace {

void add_missing(std::vector<BookingKey>& bookings, std::span<const BookingKey> more) {
  for (const BookingKey booking : more) {
    if (std::ranges::find(bookings, booking) == bookings.end()) bookings.push_back(booking);
  }
}

// The bookings that go when the draft is committed: those of victims and displaced jobs, and the job's own.
std::vector<BookingKey> replaced_by(const JobEntry& job) {
  std::vector<BookingKey> replaced = job.planning->victims;
  add_missing(replaced, job.planning->displaced);
  if (job.is_booked() && job.phase() != Phase::gathering) replaced.push_back(job.booking_key());
  return replaced;
}

}  // namespace

Reason reason_beyond_depth() {
  return {ReasonCode::queue_order, "jobs ahead of it take every reservation that the queue policy allows"};
}

void Committer::hold(JobEntry& job, Plan draft) {
  PlanningAttempt& attempt = *job.planning;
  if (!charge_limits(job, draft))
    return attempts_.retry(job,
                           {ReasonCode::bank_limit, "another job has just taken its room under a limit"});
  if (draft.attempt == Attempt{}) draft.attempt = job.last_attempt = successor(job.last_attempt);
  if (draft.is_firm()) attempts_.set_reservations_added(job, job.list == QueueList::reserved ? -1 : 0);

  const Timing& timing = settings_.timing;
  const auto replaced = replaced_by(job);
  std::vector<Federation::AddressedMessage> holds;
  std::vector<SentHold> sent;
  for (const Cluster* cluster : attempt.clusters) predictor_.note_job(*cluster, attempt.is_predicted);
  bool is_provisional = attempt.is_predicted || attempt.position.holds_ahead > 0;
  for (ClusterBooking& booking : draft.bookings) {
    if (booking.placeholder) continue;
    const Cluster& cluster = federation_.at(booking.cluster);
    booking.replaces = jobs_.bookings_on(booking.cluster, replaced);
    peer::Hold hold{.request = booking_request(job, draft, booking),
                    .may_displace = jobs_.bookings_on(booking.cluster, attempt.displaceable),
                    .lease = timing.lease};
    sent.push_back({&cluster, cluster.joined.session, predictor_.note_hold(cluster, hold)});
    hold.wants_ranks = !sent.back().expected_ranks.empty();
    is_provisional |= hold.wants_ranks;
    holds.push_back({&cluster, std::move(hold)});
  }
  if (is_provisional) order_.note_provisional_hold(job);

  // Later jobs are planned around a hold as they would be around its booking. So unless the hold starts now,
  // replaces another booking or rests on a prediction, nobody waits for its answer.
  const bool can_wait = !draft.is_firm() && !job.is_booked() && attempt.displaceable.empty() &&
                        !job.is_large() && !attempt.is_predicted;
  attempt.draft = std::move(draft);
  const auto on_answers = [this, &job, sent = std::move(sent)](Federation::Answers answers) {
    if (job.planning->position.holds_ahead == 0) return take_answers(job, sent, std::move(answers));
    order_.wait(job, while_planning(job, [this, &job, sent, answers = std::move(answers)] {
                  take_answers(job, sent, answers);
                }));
  };
  federation_.ask(std::move(holds), std::min(timing.down_after, timing.lease),
                  while_planning(job, on_answers),
                  can_wait ? Federation::Urgency::batched : Federation::Urgency::at_once);
}

// Charges the draft to its bank's limits and to links, if it fits there. Where it fits only at the expense of
// reservations that it may displace, those that no longer fit beside it are added to the
// attempt's `displaced`.
bool Committer::charge_limits(JobEntry& job, const Plan& draft) {
  PlanningAttempt& attempt = *job.planning;
  auto uses = quotas_.uses_of(job, draft);
  if (uses.empty()) return true;

  const ScopedRefund replaced(jobs_, replaced_by(job));
  std::vector<const JobEntry*> refunded;
  if (!check_fit(uses)) {
    for (const BookingKey booking : attempt.displaceable) {
      if (const JobEntry* other = jobs_.find(booking)) refund(refunded.emplace_back(other)->limit_uses);
    }
  }
  const bool fits = static_cast<bool>(check_fit(uses));
  if (fits) charge(attempt.limit_uses = std::move(uses));

  // The reservations go back in the queue's order, for as long as they fit.
  std::vector<const JobEntry*> squeezed_out;
  std::ranges::reverse(refunded);
  for (const JobEntry* other : refunded) {
    if (fits && !check_fit(other->limit_uses)) {
      squeezed_out.push_back(other);
    } else {
      charge(other->limit_uses);
    }
  }
  // The others stay charged too, until the commit really displaces them.
  for (const JobEntry* other : squeezed_out) {
    charge(other->limit_uses);
    attempt.displaced.push_back(other->booking_key());
  }
  return fits;
}

void Committer::take_answers(JobEntry& job, const std::vector<SentHold>& sent, Federation::Answers answers) {
  PlanningAttempt& attempt = *job.planning;
  std::size_t asked = 0;
  for (ClusterBooking& booking : attempt.draft->bookings) {
    if (booking.placeholder) continue;
    const Cluster& cluster = federation_.at(booking.cluster);
    const auto* held = answer_as<peer::Held>(answers[asked]);
    // An agent drops its holds when it begins a new session.
    const bool answered = held != nullptr && cluster.up && cluster.joined.session == sent[asked++].session;
    if (answered && held->refusal && attempt.is_predicted) {
      // That says nothing against the job.
      attempts_.cancel(job);
      return queue_.retry(job);
    }
    if (!answered || held->refusal) {
      const auto why = fmt::format("cluster {} {}", booking.cluster,
                                   answered ? "refused a hold: " + *held->refusal : "does not answer");
      if (answered && held->code == ReasonCode::too_costly && job.phase() != Phase::gathering)
        return attempts_.count_exhaustion(job, reason_from({{"", booking.cluster, held->code, why}}));
      const ReasonCode code = answered ? ReasonCode::resources : ReasonCode::cluster_down;
      return attempts_.retry(job, reason_from({{"", booking.cluster, code, why}}));
    }
    // An agent may displace only what it was offered.
    for (const BookingKey other : held->displaces) {
      if (std::ranges::find(attempt.displaceable, other) == attempt.displaceable.end())
        return attempts_.retry(job);
    }
    add_missing(booking.replaces, held->displaces);
    add_missing(attempt.displaced, held->displaces);
  }

  // A job that was to be displaced may have begun meanwhile, and a victim may have ended.
  const bool one_has_begun = std::ranges::any_of(attempt.displaced, [&](BookingKey booking) {
    const JobEntry* other = jobs_.find(booking);
    return other != nullptr && other->has_begun();
  });
  const bool lost_a_placeholder = job.phase() == Phase::gathering && !has_gathered(job);
  if (one_has_begun || lost_a_placeholder ||
      !preemptor_.may_still_preempt(job, *attempt.draft, attempt.victims))
    return attempts_.retry(job);
  check_predictions(attempt, sent, answers);
  commit(job);
}

// A job that got other nodes than predicted keeps them, but the jobs behind it were planned on a wrong copy.
void Committer::check_predictions(PlanningAttempt& attempt, const std::vector<SentHold>& sent,
                                  Federation::Answers& answers) {
  bool are_right = true;
  for (std::size_t index = 0; index < sent.size(); ++index) {
    const SentHold& hold = sent[index];
    if (answer_as<peer::Held>(answers[index])->ranks == hold.expected_ranks) continue;
    predictor_.forget(*hold.cluster);
    are_right = false;
  }
  if (!are_right) return;
  order_.confirm(attempt);
  if (!attempt.is_predicted) return;
  for (const Cluster* cluster : attempt.clusters) predictor_.note_success(*cluster);
}

void Committer::commit(JobEntry& job) {
  const std::shared_ptr<PlanningAttempt> attempt = job.planning;
  // A job that moves was charged for both of its places until now, which may have kept other jobs out.
  if (!job.limit_uses.empty()) queue_.quota_freed();
  attempts_.end(job);

  lifecycle_.accept(job);
  job.refused_holds = job.exhausted_attempts = 0;
  job.reason = {};
  lifecycle_.commit(job, *std::move(attempt->draft));
  job.explanation = std::make_unique<Explanation>(std::move(attempt->explanation));
  job.explanation->plan = job.plan_number();

  for (const BookingKey booking : attempt->displaced) {
    if (JobEntry* other = jobs_.find(booking)) {
      lifecycle_.requeue(
          *other, {ReasonCode::displaced, fmt::format("job {} has a better claim to its place", job.id)});
      queue_.move_to(*other, QueueList::none);
    }
  }
  for (const BookingKey booking : attempt->victims) preemptor_.preempt_for(job, *jobs_.find(booking));

  queue_.move_to(job, list_for(job, job.phase_before_barrier()));
  trim_reservations(job.pool);
  // Its holds were charged, and may have kept other jobs out.
  if (!job.is_booked() && !attempt->limit_uses.empty()) queue_.quota_freed();
}

void Committer::trim_reservations(Pool pool) {
  const std::int64_t depth = reservation_depth(settings_.policy);
  const auto& reserved = queue_.on(QueueList::reserved, pool);
  const auto about_to_be_given_up = [&] {
    return std::ranges::count_if(attempts_.jobs(), [&](const auto& entry) {
      return entry.second->pool == pool && entry.second->planning->reservations_added < 0;
    });
  };
  while (std::ssize(reserved) > depth && std::ssize(reserved) - about_to_be_given_up() > depth) {
    JobEntry& last = *reserved.rbegin()->second;
    queue_.move_to(last, QueueList::none);
    attempts_.cancel(last);
    if (last.is_pending() && last.is_booked()) lifecycle_.requeue(last, reason_beyond_depth());
  }
}

}  // namespace tutti::broker

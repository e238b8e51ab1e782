// From a chosen start to the decision: hold on every cluster, and commit on all of them or on none.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/planner.hpp"

namespace tutti::broker {
namespace {

// After so many refusals running, a job pauses between tries.
constexpr int hasty_tries = 3;
constexpr Millis first_pause{100};
constexpr Millis top_up_pause{1000};

void add_new(std::vector<BookingKey>& bookings, std::span<const BookingKey> more) {
  for (const BookingKey booking : more) {
    if (std::ranges::find(bookings, booking) == bookings.end()) bookings.push_back(booking);
  }
}

std::vector<BookingKey> replaced_by(const Tracked& job) {
  std::vector<BookingKey> replaced = job.trial->victims;
  add_new(replaced, job.trial->displaced);
  if (job.plan && !job.plan->gathering) replaced.push_back(job.booking());
  return replaced;
}

}  // namespace

void Planner::hold(Tracked& job, Plan draft) {
  Trial& trial = *job.trial;
  if (!claim(job, draft))
    return try_again(job, {ReasonCode::bank_limit, "another job has just taken its room under a limit"});
  if (draft.attempt == Attempt{}) draft.attempt = job.last_attempt = successor(job.last_attempt);
  if (draft.firm) set_places(job, job.place == Place::reserved ? -1 : 0);

  const auto replaced = replaced_by(job);
  std::vector<Federation::Question> holds;
  std::vector<std::uint64_t> sessions;
  for (Leg& leg : draft.legs) {
    if (leg.placeholder) continue;
    Cluster& cluster = world_.federation.at(leg.cluster);
    leg.replaces = bookings_on(world_, replaced, leg.cluster);
    sessions.push_back(cluster.joined.session);
    holds.push_back({&cluster, peer::Hold{{},
                                          terms_of(job, draft, leg),
                                          bookings_on(world_, trial.yielding, leg.cluster),
                                          world_.settings.timing.lease}});
  }
  // Later jobs are planned around a hold as they would be around its booking, unless it replaces another.
  const bool can_wait = !draft.firm && !job.plan && trial.yielding.empty();
  trial.draft = std::move(draft);
  world_.federation.gather(std::move(holds),
                           std::min(world_.settings.timing.down_after, world_.settings.timing.lease),
                           while_on_trial(job,
                                          [this, &job, sessions](Federation::Answers answers) {
                                            hear_holds(job, sessions, std::move(answers));
                                          }),
                           can_wait ? Federation::Pace::with_others : Federation::Pace::at_once);
}

// Charges the draft to its bank and links, and finds which yielding reservations then no longer fit there.
bool Planner::claim(Tracked& job, const Plan& draft) {
  Trial& trial = *job.trial;
  auto claims = world_.claims_of(job, draft);
  if (claims.empty()) return true;
  const Waiver replaced(world_, replaced_by(job));
  std::vector<const Tracked*> yielding;
  if (!check_fit(claims)) {
    for (const BookingKey booking : trial.yielding) {
      if (const Tracked* other = world_.jobs.find(booking)) refund(yielding.emplace_back(other)->claims);
    }
  }
  const bool fits = static_cast<bool>(check_fit(claims));
  if (fits) charge(trial.claims = std::move(claims));

  std::vector<const Tracked*> squeezed_out;
  std::ranges::reverse(yielding);
  for (const Tracked* highest : yielding) {
    if (fits && !check_fit(highest->claims)) {
      squeezed_out.push_back(highest);
    } else {
      charge(highest->claims);
    }
  }
  for (const Tracked* other : squeezed_out) {
    charge(other->claims);
    trial.displaced.push_back(other->booking());
  }
  return fits;
}

void Planner::hear_holds(Tracked& job, const std::vector<std::uint64_t>& sessions,
                         Federation::Answers answers) {
  Trial& trial = *job.trial;
  std::size_t asked = 0;
  for (Leg& leg : trial.draft->legs) {
    if (leg.placeholder) continue;
    const Cluster& cluster = world_.federation.at(leg.cluster);
    const auto* held = answer_as<peer::Held>(answers[asked]);
    // An agent drops its holds with each new session.
    const bool stands = held != nullptr && cluster.up && cluster.joined.session == sessions[asked++];
    if (!stands || held->refusal) {
      const auto why = fmt::format("cluster {} {}", leg.cluster,
                                   stands ? "refused a hold: " + *held->refusal : "does not answer");
      return try_again(
          job,
          reason_from({{"", leg.cluster, stands ? ReasonCode::resources : ReasonCode::cluster_down, why}}));
    }
    for (const BookingKey booking : held->displaces) {
      if (std::ranges::find(trial.yielding, booking) == trial.yielding.end())
        return try_again(job, job.reason);
    }
    add_new(leg.replaces, held->displaces);
    add_new(trial.displaced, held->displaces);
  }

  // Whoever was to make way may have begun or ended meanwhile. Nobody has been touched yet, so plan again.
  const bool one_began = std::ranges::any_of(trial.displaced, [&](BookingKey booking) {
    const Tracked* other = world_.jobs.find(booking);
    return other != nullptr && other->has_begun();
  });
  if (one_began || !evictions_.still_stand(job)) return try_again(job, job.reason);
  decide(job);
}

void Planner::decide(Tracked& job) {
  Trial trial = *job.trial;
  Plan& plan = *trial.draft;
  if (job.plan && job.plan->attempt == plan.attempt) {
    for (std::size_t index = 0; index < plan.pieces.size(); ++index)
      plan.pieces[index].status = job.plan->pieces[index].status;
  }
  // Until now it was charged for both places, which may have kept others out.
  if (!job.claims.empty()) line_.note_refund();
  end(job);
  world_.accept(job);
  job.refusals = 0;
  job.reason = std::move(trial.reason);
  world_.lifecycle.commit(job, std::move(plan));

  for (const BookingKey booking : trial.displaced) {
    if (Tracked* other = world_.jobs.find(booking)) {
      world_.lifecycle.withdraw(
          *other, {ReasonCode::displaced, fmt::format("job {} has a better claim to its place", job.id)});
      line_.file(*other, Place::none);
    }
  }
  evictions_.evict(job, trial.victims);
  line_.file(job, job.plan->firm || job.plan->gathering || job.spec->start ? Place::none : Place::reserved);
  trim_reservations();
}

void Planner::trim_reservations() {
  const auto& reserved = line_.at(Place::reserved);
  const auto leaving = [&] {
    return std::ranges::count_if(trials_, [](const auto& entry) { return entry.second->trial->places < 0; });
  };
  while (std::ssize(reserved) > line_.depth() && std::ssize(reserved) - leaving() > line_.depth()) {
    Tracked& last = *reserved.rbegin()->second;
    line_.file(last, Place::none);
    call_off(last);
    if (last.is_waiting() && last.plan) {
      world_.lifecycle.withdraw(last, reason_beyond_depth());
    }
  }
}

void Planner::try_again(Tracked& job, Reason reason) {
  call_off(job);
  const int tries = ++job.refusals;
  if (job.plan && job.plan->gathering) {
    // Every second try allows for a boot, and has no time to lose.
    job.retry_at = world_.now() + (tries % 2 == 1 ? Millis{0} : top_up_pause);
    return;
  }
  if (tries > hasty_tries) {
    job.retry_at = world_.now() + first_pause * (1 << std::min(tries - hasty_tries, 7));
    if (job.plan && job.plan->trouble) world_.lifecycle.withdraw(job, reason);
  }
  if (!job.plan) job.reason = std::move(reason);
  line_.look_again(job);
}

void Planner::call_off(Tracked& job) {
  if (!job.trial) return;
  if (const auto& draft = job.trial->draft) {
    for (const Leg& leg : draft->legs) {
      if (!leg.placeholder) world_.federation.send(leg.cluster, peer::Release{{job.id, draft->attempt}});
    }
  }
  if (!job.trial->claims.empty()) line_.note_refund();
  end(job);
}

}  // namespace tutti::broker

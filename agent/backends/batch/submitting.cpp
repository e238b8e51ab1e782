// A booking's jobs: submitting them, letting them in, and telling how they stand.
#include <fmt/core.h>

#include <algorithm>

#include "agent/backends/batch/steward.hpp"
#include "core/model/idset.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

using State = NativeJob::State;

// Another user's job that passes itself off as the part's is not.
const NativeJob* Reconciler::job_of(std::size_t part, const Booking& booking) const {
  for (const NativeJob* job : scene_.jobs_of(booking.id(part))) {
    if (job->uid == booking.known.account.uid || booking.known.submitted.contains(job->id)) return job;
  }
  return nullptr;
}

const NativeJob* Reconciler::keep_submitted(std::size_t part, const ReservationGroup* party,
                                            const Booking& booking) {
  const NativeJob* job = job_of(part, booking);
  if (job != nullptr) {
    judge(*job, booking);
  } else if (booking.wish.parts[part].arrived) {
    fail(booking, {booking.id(part), "the site no longer knows its job"});
  } else {
    submit(part, party, booking);
  }
  if (job == nullptr || booking.known.failed.contains(part)) return nullptr;
  booking.known.efforts.erase(fmt::format("submit {}", part));
  watch(*job, booking);
  return job;
}

// Fails the part if this job can no longer run it.
void Reconciler::judge(const NativeJob& job, const Booking& booking) {
  const std::size_t part = job.part.part;
  const Account& account = booking.known.account;
  const auto is_twin = [&job](const NativeJob* other) {
    return other != &job && other->uid == job.uid && other->state != State::over;
  };
  const bool due = !settings_.reserve || now_ >= booking.timetable.parts[part].begin;
  if (job.uid != account.uid) {
    fail(booking,
         {job.part, fmt::format("the site would run it as user {}, not as {}", job.uid, account.name), true});
  } else if (job.state == State::over && !booking.wish.parts[part].arrived &&
             !can_enter(account, spool_.path())) {
    fail(
        booking,
        {job.part,
         fmt::format(
             "the account {} cannot reach the spool; the site must let it enter {} and every folder above it",
             account.name, spool_.path().string()),
         true});
  } else if (job.state == State::over || job.state == State::stranded ||
             (job.state == State::blocked && due)) {
    fail(booking,
         {job.part, fate_in_words(job), job.hopeless, job.reason.value_or(PendingReason{"job ended"})});
  } else if (!booking.wish.parts[part].began && std::ranges::any_of(scene_.jobs_of(job.part), is_twin)) {
    fail(booking, {job.part, "a submission that had timed out was accepted after all"});
  }
}

// Its shepherd tells when it is at the barrier, so only a job that is due and has no nodes needs watching.
void Reconciler::watch(const NativeJob& job, const Booking& booking) {
  const std::size_t part = job.part.part;
  const Time begin = booking.timetable.parts[part].begin;
  event::Queued standing{part};
  if (job.has_nodes()) {
    findings_.landed[job.part] = scene_.hosts_of(parse_idset(job.ranks));
    standing.allocated = job.interval.start;
  } else if (settings_.reserve && now_ < begin) {
    watch_at(begin);
  } else {
    standing.waits_for = job.reason;
    if (settings_.reserve || booking.wish.parts[part].arrived)
      watch_at(net::wall_clock() + scheduler_.watch_interval());
  }
  event::Queued& told = booking.known.told.try_emplace(part, event::Queued{part}).first->second;
  if (standing != told) findings_.news.push_back({job.part.key, told = standing});
}

void Reconciler::submit(std::size_t part, const ReservationGroup* party, const Booking& booking) {
  const BookedPart& agreed = booking.agreed(part);
  const Timetable::Part& times = booking.timetable.parts[part];
  Submission submission{.id = booking.id(part),
                        .account = booking.known.account,
                        .part = agreed,
                        .needs = needs_of(agreed),
                        .folder = spool_.folder(booking.id(part)).path(),
                        .limit = times.limit,
                        .begin = times.begin,
                        .job_name = booking.wish.contract->job_name};
  if (party != nullptr) {
    submission.reservation = booking.id(party->parts.front());
    submission.shares_nodes = booking.shares_nodes(part);
    submission.allowed_ranks =
        to_idset(is_spread(agreed) ? scene_.suiting(agreed, party->ranks) : times.ranks);
  } else {
    scene_.confine(submission);
  }
  const auto refusal = strive(booking.known.efforts[fmt::format("submit {}", part)],
                              [&] { booking.known.submitted.insert(scheduler_.submit(submission)); });
  if (refusal) fail(booking, part, "its job was refused", *refusal);
}

// All at once, or the site's own jobs would slip in between. Those that are spread take what the others
// leave.
void Reconciler::admit_due(const ReservationGroup& party, const Booking& booking) {
  std::vector<const NativeJob*> due;
  for (const std::size_t part : party.parts) {
    const NativeJob* job = job_of(part, booking);
    if (booking.wish.parts[part].over || booking.known.failed.contains(part) ||
        now_ < booking.timetable.parts[part].begin)
      continue;
    if (job == nullptr) return;
    if (job->state == State::held) due.push_back(job);
  }
  if (due.empty()) return;
  std::ranges::stable_partition(
      due, [&](const NativeJob* job) { return !is_spread(booking.agreed(job->part.part)); });
  const auto refusal = strive(booking.known.efforts["admit " + due.front()->id],
                              [&] { scheduler_.admit(due, booking.id(party.parts.front())); });
  if (!refusal) return;
  for (const NativeJob* job : due) fail(booking, job->part.part, "its job could not be let in", *refusal);
}

bool Reconciler::keeps_nodes_for_a_follower(std::size_t part, const Booking& booking) const {
  if (!settings_.reserve || !scheduler_.admission_ends_reservation() || !booking.wish.parts[part].began)
    return false;
  const auto is_held = [&](std::size_t follower) {
    const NativeJob* job = job_of(follower, booking);
    return !booking.wish.parts[follower].over && job != nullptr && job->state == State::held;
  };
  return std::ranges::any_of(close_followers(*booking.wish.contract, part, settings_, scene_.epilog()),
                             is_held);
}

}  // namespace tutti::agent

// The reconciler's work on a booking's batch jobs: submitting them, admitting them to their reservation,
// and reporting their state.
#include <fmt/core.h>

#include <algorithm>

#include "agent/backends/batch/reconciler.hpp"
#include "core/model/idset.hpp"
#include "core/net/loop.hpp"

namespace tutti::agent {

using State = NativeJob::State;

// Any user can give a job the name or the directory of one of the agent's. So a job counts as the part's only
// if it has the right owner, or the agent submitted it.
const NativeJob* Reconciler::job_of(std::size_t part, const BookingInPass& booking) const {
  for (const NativeJob* job : snapshot_.jobs_of(booking.id(part))) {
    if (!job->owner.empty() && job->owner != booking.progress.account.name) continue;
    if (job->uid == booking.progress.account.uid || booking.progress.submitted.contains(job->id)) return job;
  }
  return nullptr;
}

const NativeJob* Reconciler::keep_submitted(std::size_t part, const ReservationGroup* group,
                                            const BookingInPass& booking) {
  const NativeJob* job = job_of(part, booking);
  if (job != nullptr) {
    check_job(*job, booking);
  } else if (booking.desired.parts[part].shepherd_seen) {
    fail(booking, {booking.id(part), "the site no longer knows its job"});
  } else {
    submit(part, group, booking);
  }
  if (job == nullptr || booking.progress.failed.contains(part)) return nullptr;
  booking.progress.attempts.erase(fmt::format("submit {}", part));
  watch(*job, booking);
  return job;
}

// Fails the part if this job can no longer run it.
void Reconciler::check_job(const NativeJob& job, const BookingInPass& booking) {
  const std::size_t part = job.part.part;
  const Account& account = booking.progress.account;
  const auto is_duplicate = [&job](const NativeJob* other) {
    return other != &job && other->uid == job.uid && other->owner == job.owner && other->state != State::over;
  };
  // A site may ignore what a placeholder asks of its nodes, as PBS does with resources that it does not
  // schedule.
  const auto is_misplaced = [&] {
    if (settings_.reserve || booking.desired.parts[part].began || !job.has_nodes()) return false;
    const Ranks ranks = parse_idset(job.ranks);
    return snapshot_.matching_ranks(booking.booked(part), ranks) != ranks;
  };
  const bool due = !settings_.reserve || now_ >= booking.schedule.parts[part].begin;
  const bool ended_silently = job.state == State::over && !booking.desired.parts[part].shepherd_seen;
  if (job.uid != account.uid) {
    fail(booking,
         {job.part, fmt::format("the site would run it as user {}, not as {}", job.uid, account.name), true});
  } else if (const auto problem = ended_silently ? channel_.find_access_problem(account) : std::nullopt) {
    fail(booking, {job.part, *problem, true});
  } else if (job.state == State::over || job.state == State::stranded ||
             (job.state == State::blocked && due)) {
    fail(booking, {job.part, describe_end(job), job.permanently_refused,
                   job.reason.value_or(SiteReason{"job ended"})});
  } else if (is_misplaced()) {
    fail(booking, {job.part,
                   fmt::format("the site gave it {}, where its constraints are not met",
                               snapshot_.hosts_of(parse_idset(job.ranks))),
                   false,
                   {{"wrong nodes"}}});
  } else if (!booking.desired.parts[part].began &&
             std::ranges::any_of(snapshot_.jobs_of(job.part), is_duplicate)) {
    fail(booking, {job.part, "a submission that had timed out was accepted after all"});
  }
}

// Reports the job's state in the queue if that has changed. A shepherd reports for itself once it is at the
// barrier, so only a job that is due and has no nodes yet, or that is being killed, needs to be read again
// soon.
void Reconciler::watch(const NativeJob& job, const BookingInPass& booking) {
  const std::size_t part = job.part.part;
  const Time begin = booking.schedule.parts[part].begin;
  event::Queued status{part};
  if (job.has_nodes()) {
    result_.allocated_hosts[job.part] = snapshot_.hosts_of(parse_idset(job.ranks));
    status.allocated = job.interval.start;
    if (booking.desired.parts[part].overdue) watch_at(net::wall_clock() + batch_system_.watch_interval());
  } else if (settings_.reserve && now_ < begin) {
    watch_at(begin);
  } else {
    status.waits_for = job.reason;
    if (!settings_.reserve) {
      status.estimated_start = job.estimated_start;
      status.queue_position = job.queue_position;
    }
    if (settings_.reserve || booking.desired.parts[part].shepherd_seen)
      watch_at(net::wall_clock() + batch_system_.watch_interval());
  }
  event::Queued& reported = booking.progress.reported.try_emplace(part, event::Queued{part}).first->second;
  if (status != reported) result_.events.push_back({job.part.key, reported = status});
}

void Reconciler::submit(std::size_t part, const ReservationGroup* group, const BookingInPass& booking) {
  const BookedPart& booked = booking.booked(part);
  const BookingSchedule::Part& times = booking.schedule.parts[part];
  BatchSubmission submission{.id = booking.id(part),
                             .account = booking.progress.account,
                             .part = booked,
                             .totals = totals_of(booked),
                             .address = channel_.address_of(booking.id(part)),
                             .limit = times.limit,
                             .begin = times.begin,
                             .job_name = booking.desired.spec->job_name,
                             .grace = booking.schedule.grace};
  if (settings_.granted) {
    submission.shares_nodes = booking.shares_nodes(part);
    snapshot_.restrict(submission, times.ranks);
  } else if (group != nullptr) {
    submission.reservation = booking.id(group->parts.front());
    const NativeReservation* reservation = snapshot_.reservation(*submission.reservation);
    submission.reservation_is_partial = reservation != nullptr && reservation->partial;
    submission.shares_nodes = booking.shares_nodes(part);
    submission.allowed_ranks =
        to_idset(is_spread(booked) ? snapshot_.matching_ranks(booked, group->ranks) : times.ranks);
  } else {
    snapshot_.restrict(submission, snapshot_.matching_ranks(booked, snapshot_.all_ranks()));
  }
  const auto refusal = try_call(booking.progress.attempts[fmt::format("submit {}", part)],
                                [&] { booking.progress.submitted.insert(batch_system_.submit(submission)); });
  if (refusal) fail(booking, part, "its job was refused", *refusal);
}

// Admits all of a group's due jobs in one call, or the site's own jobs would slip in between them. Jobs that
// are spread over nodes go last, and take what the others leave.
void Reconciler::admit_due(const ReservationGroup& group, const BookingInPass& booking) {
  std::vector<const NativeJob*> due;
  for (const std::size_t part : group.parts) {
    const NativeJob* job = job_of(part, booking);
    if (booking.desired.parts[part].over || booking.progress.failed.contains(part) ||
        now_ < booking.schedule.parts[part].begin)
      continue;
    if (job == nullptr) return;
    if (job->state == State::held) due.push_back(job);
  }
  if (due.empty()) return;
  std::ranges::stable_partition(
      due, [&](const NativeJob* job) { return !is_spread(booking.booked(job->part.part)); });
  const auto refusal = try_call(booking.progress.attempts["admit " + due.front()->id],
                                [&] { batch_system_.admit(due, booking.id(group.parts.front())); });
  if (!refusal) return;
  for (const NativeJob* job : due) fail(booking, job->part.part, "its job could not be let in", *refusal);
}

bool Reconciler::keeps_nodes_for_a_follower(std::size_t part, const BookingInPass& booking) const {
  if (!settings_.reserve || !batch_system_.admission_ends_reservation() || !booking.desired.parts[part].began)
    return false;
  const auto is_held = [&](std::size_t follower) {
    const NativeJob* job = job_of(follower, booking);
    return !booking.desired.parts[follower].over && job != nullptr && job->state == State::held;
  };
  return std::ranges::any_of(close_followers(*booking.desired.spec, part, settings_, snapshot_.epilog()),
                             is_held);
}

}  // namespace tutti::agent

#include "agent/backends/batch/reconciler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr int most_passes = 5;  // in a round
constexpr int most_calls = 2;   // for one purpose
constexpr Seconds retry_after_error{2};

// Whether a booking that this one replaces still has a part that is not over.
bool awaits_replaced(const DesiredBooking& desired, const DesiredState& desired_state) {
  return std::ranges::any_of(desired.replaces, [&](BookingKey key) {
    const auto found = desired_state.find(key);
    return found != desired_state.end() &&
           !std::ranges::all_of(found->second.parts, &DesiredBooking::Part::over);
  });
}

}  // namespace

bool hands_nodes_over(const BookingSpec& booking, const BatchSystem& batch_system,
                      const BatchSettings& settings) {
  const auto shares_nodes = [](const BookedPart& part) { return part.demand.shares_nodes == true; };
  return settings.makes_reservations() && batch_system.reservation_kind() != ReservationKind::none &&
         (batch_system.admission_ends_reservation() || std::ranges::any_of(booking.parts, shares_nodes));
}

bool Reconciler::BookingInPass::is_over(const ReservationGroup& group) const {
  return std::ranges::all_of(group.parts, [this](std::size_t part) { return desired.parts[part].over; });
}

bool Reconciler::BookingInPass::shares_nodes(std::size_t part) const {
  for (std::size_t other = 0; other < desired.parts.size(); ++other) {
    if (other != part && booked(other).interval.overlaps(booked(part).interval) &&
        ranks_overlap(schedule.parts[other].ranks, schedule.parts[part].ranks))
      return true;
  }
  return false;
}

Reconciler::CallAttempts& Reconciler::BookingInPass::attempts_to_reserve(
    const ReservationGroup& group) const {
  return progress
      .attempts[fmt::format("reserve {} until {}", group.parts.front(), to_text(group.interval.end))];
}

Reconciler::Reconciler(BatchSystem& batch_system, const ShepherdChannel& channel, const SiteMarks& marks,
                       const BatchSettings& settings)
    : batch_system_(batch_system),
      settings_(settings),
      channel_(channel),
      snapshot_(settings, batch_system.reservation_kind()),
      collector_(batch_system, marks) {}

ReconcileResult Reconciler::round(const DesiredState& desired_state, ReadScope scope) {
  std::erase_if(progress_, [&](const auto& entry) { return !desired_state.contains(entry.first); });
  scope = widen_scope(scope, desired_state);
  result_ = {.fresh = scope.for_a_hold};
  try {
    if (settings_.makes_reservations() && !may_reserve_) batch_system_.check_right_to_reserve();
    may_reserve_ = true;
    reconcile_pass(desired_state, scope);
    for (int pass = 1; acted_ && pass < most_passes; ++pass) reconcile_pass(desired_state, {});
  } catch (const std::exception& error) {
    reported_view_.reset();
    result_.fresh = false;
    result_.site_error = error.what();
    result_.next_round = net::wall_clock() + retry_after_error;
    return std::move(result_);
  }
  const Instant now = net::wall_clock();
  if (acted_ || !collector_.is_clean()) watch_at(now + batch_system_.watch_interval());
  if (scope.poll) poll_due_ = now + Millis{settings_.poll_interval} / batch_system_.polls_per_interval();
  result_.next_round = std::min(poll_due_, watch_due_);
  if (SiteView view = snapshot_.view(); view != reported_view_)
    result_.view = reported_view_ = std::move(view);
  return std::move(result_);
}

// Everything is read again before a new booking is reserved or one is extended, for a hold, and after the
// site was unreachable.
ReadScope Reconciler::widen_scope(ReadScope scope, const DesiredState& desired_state) {
  const Instant now = net::wall_clock();
  scope.poll |= now >= poll_due_;
  scope.jobs |= now >= watch_due_;
  scope.everything |=
      scope.for_a_hold || !reported_view_ || std::ranges::any_of(desired_state, [this](const auto& desired) {
        const auto known = progress_.find(desired.first);
        return known == progress_.end() || known->second.extensions != desired.second.extensions;
      });
  if (scope.jobs || scope.everything) watch_due_ = never;
  return scope;
}

void Reconciler::reconcile_pass(const DesiredState& desired_state, ReadScope scope) {
  SiteState site = batch_system_.read_state(collector_.mark(desired_state), scope);
  now_ = this_second(net::wall_clock());
  snapshot_.update(std::move(site), desired_state, now_);
  const std::vector<BookingInPass> bookings = bookings_in(desired_state);
  collect_garbage(desired_state, bookings);
  hold_licenses(bookings);
  for (const BookingInPass& booking : bookings) {
    if (booking.progress.secured || !awaits_replaced(booking.desired, desired_state))
      reconcile_booking(booking);
  }
}

std::vector<Reconciler::BookingInPass> Reconciler::bookings_in(const DesiredState& desired_state) {
  const SiteTiming timing{snapshot_.site().overrun, snapshot_.epilog(), batch_system_.reservation_kind()};
  std::vector<BookingInPass> bookings;
  for (const auto& [key, desired] : desired_state) {
    BookingProgress& progress = progress_[key];
    if (progress.account.name.empty())
      progress.account = channel_.account_for(desired.spec->account).value_or(Account{});
    std::vector<Ranks> ranks;
    for (const BookedPart& part : desired.spec->parts) ranks.push_back(snapshot_.ranks_of(part.grant));
    BookingSchedule schedule(desired, std::move(ranks), settings_, timing);
    for (ReservationGroup& group : schedule.groups) {
      if (must_take_over(group, desired)) schedule.take_over(group, now_);
    }
    bookings.push_back({desired, progress, std::move(schedule)});
  }
  if (settings_.granted) start_early_to_wake_nodes(bookings);
  return bookings;
}

void Reconciler::collect_garbage(const DesiredState& desired_state,
                                 const std::vector<BookingInPass>& bookings) {
  std::set<PartId> jobs;
  std::set<PartId> reservations;
  being_replaced_.clear();
  for (const BookingInPass& booking : bookings) {
    for (std::size_t part = 0; part < booking.desired.parts.size(); ++part) {
      if (wants(desired_state, booking.id(part)) || keeps_nodes_for_a_follower(part, booking))
        jobs.insert(booking.id(part));
    }
    for (const ReservationGroup& group : booking.schedule.groups) {
      if (!booking.is_over(group)) reservations.insert(booking.id(group.parts.front()));
    }
    std::ranges::copy(still_to_replace(booking), std::back_inserter(being_replaced_));
  }
  for (const NativeReservation* replaced : being_replaced_) reservations.insert(replaced->id);
  for (const NativeJob& job : snapshot_.site().jobs) {
    if (!job.has_nodes() || jobs.contains(job.part)) continue;
    const auto desired = desired_state.find(job.part.key);
    if (desired != desired_state.end() && hands_nodes_over(*desired->second.spec, batch_system_, settings_) &&
        awaits_successor(desired_state, job.part.key)) {
      jobs.insert(job.part);
    } else {
      channel_.release(job.part);
    }
  }
  acted_ = collector_.collect(snapshot_.site(), jobs, reservations, now_);
}

void Reconciler::reconcile_booking(const BookingInPass& booking) {
  const auto& [desired, progress, schedule] = booking;
  if (progress.account.name.empty()) return;  // no such account, as the monitor has reported
  std::vector<std::string> ids = progress.native_ids;
  ids.resize(desired.parts.size());
  bool secured = true;
  const auto keep = [&](std::size_t part, const ReservationGroup* group) {
    if (booking.desired.parts[part].over) return;
    const NativeJob* job =
        booking.progress.failed.contains(part) ? nullptr : keep_submitted(part, group, booking);
    if (job != nullptr) ids[part] = job->id;
    secured &= job != nullptr;
  };
  for (const ReservationGroup& group : schedule.groups) {
    if (booking.is_over(group)) continue;
    if (settings_.granted) {
      if (!is_due_for_submission(group, booking)) continue;
    } else if (keep_reserved(group, booking)) {
      wake_nodes(group, booking);
    } else {
      secured = false;
      continue;
    }
    for (const std::size_t part : group.parts) keep(part, &group);
    admit_due(group, booking);
  }
  for (std::size_t part = 0; part < desired.parts.size(); ++part) {
    if (!settings_.reserve) keep(part, nullptr);
    const NativeJob* job = desired.parts[part].over ? job_of(part, booking) : nullptr;
    if (job != nullptr && !job->end_reason.empty()) result_.end_reasons[job->part] = describe_end(*job);
  }
  if (secured && (!std::exchange(progress.secured, true) || ids != progress.native_ids)) {
    progress.native_ids = ids;
    result_.events.push_back({desired.spec->key, event::Secured{std::move(ids)}});
  }
  if (progress.extensions != desired.extensions) {
    answer_extension(booking);
  } else if (desired.extensions > 0) {
    undo_extension(booking);
  }
}

// A refusal whose cause is known, whether transient or final, is not worth a second call.
std::optional<SiteError> Reconciler::try_call(CallAttempts& attempts, const std::function<void()>& call) {
  const bool refused =
      attempts.error.kind == SiteError::Kind::transient || attempts.error.kind == SiteError::Kind::final;
  if (attempts.calls == most_calls || refused) return attempts.error;
  ++attempts.calls;
  acted_ = true;
  try {
    call();
  } catch (const SiteError& error) {
    attempts.error = error;
  }
  return {};
}

void Reconciler::fail(const BookingInPass& booking, ReconcileResult::PartFailure failure) {
  if (booking.progress.failed.insert(failure.part.part).second)
    result_.failures.push_back(std::move(failure));
}

void Reconciler::fail(const BookingInPass& booking, std::size_t part, const std::string& what,
                      const SiteError& error) {
  fail(booking, {booking.id(part), fmt::format("{}: {}", what, error.what()),
                 error.kind == SiteError::Kind::final, error.cause()});
}

}  // namespace tutti::agent

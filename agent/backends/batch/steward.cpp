#include "agent/backends/batch/steward.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/net/loop.hpp"

namespace tutti::agent {
namespace {

constexpr int most_passes = 5;  // in a round
constexpr int most_calls = 2;   // for one purpose
constexpr Seconds retry_after_silence{2};

bool awaits_replaced(const DesiredBooking& wish, const Wishes& wishes) {
  return std::ranges::any_of(wish.replaces, [&](BookingKey key) {
    const auto found = wishes.find(key);
    return found != wishes.end() && !std::ranges::all_of(found->second.parts, &DesiredBooking::Part::over);
  });
}

}  // namespace

bool Reconciler::Booking::is_over(const ReservationGroup& party) const {
  return std::ranges::all_of(party.parts, [this](std::size_t part) { return wish.parts[part].over; });
}

bool Reconciler::Booking::shares_nodes(std::size_t part) const {
  for (std::size_t other = 0; other < wish.parts.size(); ++other) {
    if (other != part && agreed(other).interval.overlaps(agreed(part).interval) &&
        share_a_rank(timetable.parts[other].ranks, timetable.parts[part].ranks))
      return true;
  }
  return false;
}

Reconciler::Reconciler(BatchSystem& scheduler, const Spool& spool, const BatchSettings& settings)
    : scheduler_(scheduler),
      settings_(settings),
      spool_(spool),
      scene_(settings, scheduler.admission_ends_reservation()),
      sweeper_(scheduler, spool) {}

Findings Reconciler::round(const Wishes& wishes, SurveyScope scope) {
  std::erase_if(cases_, [&](const auto& entry) { return !wishes.contains(entry.first); });
  scope = widened(scope, wishes);
  findings_ = {.fresh = scope.for_a_hold};
  try {
    if (settings_.reserve && !entitled_) scheduler_.check_right_to_reserve();
    entitled_ = true;
    look(wishes, scope);
    for (int pass = 1; acted_ && pass < most_passes; ++pass) look(wishes, {});
  } catch (const std::exception& error) {
    shown_.reset();
    findings_.fresh = false;
    findings_.silence = error.what();
    findings_.again = net::wall_clock() + retry_after_silence;
    return std::move(findings_);
  }
  const Instant now = net::wall_clock();
  if (acted_ || !sweeper_.is_clean()) watch_at(now + scheduler_.watch_interval());
  if (scope.poll) poll_due_ = now + Millis{settings_.poll_interval} / scheduler_.polls_per_interval();
  findings_.again = std::min(poll_due_, watch_due_);
  if (SiteView view = scene_.view(); view != shown_) findings_.view = shown_ = std::move(view);
  return std::move(findings_);
}

// Nothing is reserved, and no site is believed after a silence, without a fresh look at everything.
SurveyScope Reconciler::widened(SurveyScope scope, const Wishes& wishes) {
  const Instant now = net::wall_clock();
  scope.poll |= now >= poll_due_;
  scope.jobs |= now >= watch_due_;
  scope.everything |= scope.for_a_hold || !shown_ || std::ranges::any_of(wishes, [this](const auto& wish) {
                        return !cases_.contains(wish.first);
                      });
  if (scope.jobs || scope.everything) watch_due_ = never;
  return scope;
}

void Reconciler::look(const Wishes& wishes, SurveyScope scope) {
  Survey survey = scheduler_.survey(sweeper_.mark(wishes), scope);
  now_ = this_second(net::wall_clock());
  scene_.update(std::move(survey), wishes, now_);
  const std::vector<Booking> bookings = bookings_in(wishes);
  sweep(wishes, bookings);
  for (const Booking& booking : bookings) {
    if (booking.known.secured || !awaits_replaced(booking.wish, wishes)) tend(booking);
  }
}

std::vector<Reconciler::Booking> Reconciler::bookings_in(const Wishes& wishes) {
  const SiteTiming timing{scene_.survey().overrun, scene_.epilog(), scheduler_.admission_ends_reservation()};
  std::vector<Booking> bookings;
  for (const auto& [key, wish] : wishes) {
    Case& known = cases_[key];
    if (known.account.name.empty()) known.account = find_account(wish.contract->account).value_or(Account{});
    std::vector<Ranks> ranks;
    for (const BookedPart& part : wish.contract->parts) ranks.push_back(scene_.ranks_of(part.grant));
    Timetable timetable(wish, std::move(ranks), settings_, timing);
    for (ReservationGroup& party : timetable.parties) {
      if (must_take_over(party, wish)) timetable.take_over(party, now_);
    }
    bookings.push_back({wish, known, std::move(timetable)});
  }
  return bookings;
}

void Reconciler::sweep(const Wishes& wishes, const std::vector<Booking>& bookings) {
  std::set<PartId> jobs;
  std::set<PartId> reservations;
  being_replaced_.clear();
  for (const Booking& booking : bookings) {
    for (std::size_t part = 0; part < booking.wish.parts.size(); ++part) {
      if (wants(wishes, booking.id(part)) || keeps_nodes_for_a_follower(part, booking))
        jobs.insert(booking.id(part));
    }
    for (const ReservationGroup& party : booking.timetable.parties) {
      if (!booking.is_over(party)) reservations.insert(booking.id(party.parts.front()));
    }
    std::ranges::copy(still_to_replace(booking), std::back_inserter(being_replaced_));
  }
  for (const Reservation* replaced : being_replaced_) reservations.insert(replaced->id);
  for (const NativeJob& job : scene_.survey().jobs) {
    if (!scheduler_.admission_ends_reservation() || !job.has_nodes()) continue;
    if (settings_.reserve && wishes.contains(job.part.key) && awaits_successor(wishes, job.part.key))
      jobs.insert(job.part);
    if (jobs.contains(job.part)) continue;
    if (const PartFolder folder = spool_.folder(job.part); folder.exists()) folder.release();
  }
  acted_ = sweeper_.sweep(scene_.survey(), jobs, reservations, now_);
}

void Reconciler::tend(const Booking& booking) {
  const auto& [wish, known, timetable] = booking;
  if (known.account.name.empty()) return;  // there is no such account, and the flock has said so
  std::vector<std::string> ids = known.native_ids;
  ids.resize(wish.parts.size());
  bool secured = true;
  const auto keep = [&](std::size_t part, const ReservationGroup* party) {
    if (booking.wish.parts[part].over) return;
    const NativeJob* job =
        booking.known.failed.contains(part) ? nullptr : keep_submitted(part, party, booking);
    if (job != nullptr) ids[part] = job->id;
    secured &= job != nullptr;
  };
  for (const ReservationGroup& party : timetable.parties) {
    if (booking.is_over(party)) continue;
    if (!keep_reserved(party, booking)) {
      secured = false;
      continue;
    }
    wake_nodes(party, booking);
    for (const std::size_t part : party.parts) keep(part, &party);
    admit_due(party, booking);
  }
  for (std::size_t part = 0; part < wish.parts.size(); ++part) {
    if (!settings_.reserve) keep(part, nullptr);
    const NativeJob* job = wish.parts[part].over ? job_of(part, booking) : nullptr;
    if (job != nullptr && !job->fate.empty()) findings_.fates[job->part] = fate_in_words(*job);
  }
  if (secured && (!std::exchange(known.secured, true) || ids != known.native_ids)) {
    known.native_ids = ids;
    findings_.news.push_back({wish.contract->key, event::Secured{std::move(ids)}});
  }
  if (known.stretches != wish.stretches) {
    answer_stretch(booking);
  } else if (wish.stretches > 0) {
    undo_stretch(booking);
  }
}

// A plain refusal is not worth a second call.
std::optional<SiteError> Reconciler::strive(Effort& effort, const std::function<void()>& call) {
  const bool refused =
      effort.error.kind == SiteError::Kind::passing || effort.error.kind == SiteError::Kind::final;
  if (effort.calls == most_calls || refused) return effort.error;
  ++effort.calls;
  acted_ = true;
  try {
    call();
  } catch (const SiteError& error) {
    effort.error = error;
  }
  return {};
}

void Reconciler::fail(const Booking& booking, Findings::Failure failure) {
  if (booking.known.failed.insert(failure.part.part).second) findings_.failures.push_back(std::move(failure));
}

void Reconciler::fail(const Booking& booking, std::size_t part, const std::string& what,
                      const SiteError& error) {
  fail(booking, {booking.id(part), fmt::format("{}: {}", what, error.what()),
                 error.kind == SiteError::Kind::final, error.cause()});
}

}  // namespace tutti::agent

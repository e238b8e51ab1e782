// Keeps a site's scheduler as the agent wishes it: looks, changes what differs, and looks again.
//
// It believes only what a survey shows, never what a call answered. So a time-out, a controller that forgets
// and an agent that was killed halfway are all mended in the same way. steward.cpp has the rounds,
// reserving.cpp keeps reservations, and submitting.cpp the jobs in them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/batch/scene.hpp"
#include "agent/backends/batch/sweeper.hpp"

namespace tutti::agent {

class Reconciler {
 public:
  Reconciler(BatchSystem& scheduler, const Spool& spool, const BatchSettings& settings);

  // Blocks while the scheduler does. It reads at least `scope` from the site.
  Findings round(const Wishes& wishes, SurveyScope scope = {.jobs = true});

 private:
  // Calls that were made for one purpose since a survey last showed it met.
  struct Effort {
    int calls = 0;
    SiteError error{"it was accepted, but does not show"};
  };

  struct Case {
    Account account;
    std::map<std::string, Effort> efforts;
    std::set<std::size_t> failed;
    std::set<std::string> submitted;
    std::vector<std::string> native_ids;
    std::map<std::size_t, event::Queued> told;
    bool secured = false;
    std::uint64_t stretches = 0;                // answered
    std::map<std::size_t, Time> woke_nodes_at;  // by each party's first part
  };

  // One booking, through one look.
  struct Booking {
    const DesiredBooking& wish;
    Case& known;
    Timetable timetable;

    [[nodiscard]] PartId id(std::size_t part) const { return {wish.contract->key, part}; }
    [[nodiscard]] const BookedPart& agreed(std::size_t part) const { return wish.contract->parts[part]; }
    [[nodiscard]] bool is_over(const ReservationGroup& party) const;
    [[nodiscard]] bool shares_nodes(std::size_t part) const;
  };

  [[nodiscard]] SurveyScope widened(SurveyScope scope, const Wishes& wishes);
  void look(const Wishes& wishes, SurveyScope scope);
  [[nodiscard]] std::vector<Booking> bookings_in(const Wishes& wishes);
  void sweep(const Wishes& wishes, const std::vector<Booking>& bookings);
  void tend(const Booking& booking);

  bool keep_reserved(const ReservationGroup& party, const Booking& booking);
  void make_reservation(const ReservationGroup& party, const Booking& booking, Effort& effort);
  void amend_reservation(const Reservation& actual, const ReservationGroup& party, const Booking& booking,
                         Effort& effort);
  [[nodiscard]] std::vector<const Reservation*> still_to_replace(const Booking& booking) const;
  [[nodiscard]] std::vector<const Reservation*> overlapped_by(const ReservationGroup& party,
                                                              const Booking& booking) const;
  [[nodiscard]] bool must_take_over(const ReservationGroup& party, const DesiredBooking& wish) const;
  void wake_nodes(const ReservationGroup& party, const Booking& booking);
  void answer_stretch(const Booking& booking);
  void undo_stretch(const Booking& booking);

  // A placeholder has no party.
  const NativeJob* keep_submitted(std::size_t part, const ReservationGroup* party, const Booking& booking);
  void judge(const NativeJob& job, const Booking& booking);
  void watch(const NativeJob& job, const Booking& booking);
  void submit(std::size_t part, const ReservationGroup* party, const Booking& booking);
  void admit_due(const ReservationGroup& party, const Booking& booking);
  [[nodiscard]] bool keeps_nodes_for_a_follower(std::size_t part, const Booking& booking) const;
  [[nodiscard]] const NativeJob* job_of(std::size_t part, const Booking& booking) const;

  // Makes the call, unless it has been made in vain often enough: then it returns why.
  std::optional<SiteError> strive(Effort& effort, const std::function<void()>& call);
  void fail(const Booking& booking, Findings::Failure failure);
  void fail(const Booking& booking, std::size_t part, const std::string& what, const SiteError& error);
  void watch_at(Instant when) { watch_due_ = std::min(watch_due_, when); }

  BatchSystem& scheduler_;
  BatchSettings settings_;
  const Spool& spool_;
  SiteSnapshot scene_;
  Sweeper sweeper_;
  std::map<BookingKey, Case> cases_;
  bool entitled_ = false;
  std::optional<SiteView> shown_;
  Instant poll_due_{};
  Instant watch_due_ = never;  // for a look at the jobs

  // Of the round under way.
  Findings findings_;
  Time now_{};
  bool acted_ = false;
  std::vector<const Reservation*> being_replaced_;  // kept, of bookings that have moved or been preempted
};

}  // namespace tutti::agent

// Brings the batch system to the desired state, as a Kubernetes controller would: it reads the site, changes
// what differs, and reads again.
//
// It believes only what a read shows, never what a call answered. So a time-out, a controller that forgets
// and an agent that was killed halfway are all repaired in the same way. reconciler.cpp has the loop,
// reconcile_reservations.cpp handles reservations, reconcile_shared_nodes.cpp those for part of a node,
// reconcile_exclusive.cpp those that cannot overlap, reconcile_granted.cpp those that the site has made, and
// reconcile_jobs.cpp the jobs in them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/backends/batch/garbage_collector.hpp"
#include "agent/backends/batch/reconcile_result.hpp"
#include "agent/backends/batch/site_snapshot.hpp"
#include "agent/backends/shepherd_channel.hpp"

namespace tutti::agent {

// Whether the booking's running jobs have no reservation to keep their nodes from the site when they are
// preempted. They then stay until the job that preempts them is secured.
[[nodiscard]] bool hands_nodes_over(const BookingSpec& booking, const BatchSystem& batch_system,
                                    const BatchSettings& settings);

class Reconciler {
 public:
  Reconciler(BatchSystem& batch_system, const ShepherdChannel& channel, const SiteMarks& marks,
             const BatchSettings& settings);

  // Reads at least `scope` from the site and makes changes, in several passes if need be. It blocks for as
  // long as the batch system's calls do.
  ReconcileResult round(const DesiredState& desired_state, ReadScope scope = {.jobs = true});

 private:
  // The calls that were made for one purpose, such as submitting part 0, since a read
  // last showed it achieved.
  struct CallAttempts {
    int calls = 0;
    SiteError error{"it was accepted, but does not show"};
  };

  // What the reconciler remembers of a booking from one round to the next.
  struct BookingProgress {
    Account account;
    std::map<std::string, CallAttempts> attempts;
    std::set<std::size_t> failed;
    std::set<std::string> submitted;
    std::vector<std::string> native_ids;
    std::map<std::size_t, event::Queued> reported;
    bool secured = false;
    std::uint64_t extensions = 0;               // Extend commands answered so far
    std::map<std::size_t, Time> woke_nodes_at;  // by each group's first part
  };

  // One booking, for the length of one pass.
  struct BookingInPass {
    const DesiredBooking& desired;
    BookingProgress& progress;
    BookingSchedule schedule;

    [[nodiscard]] PartId id(std::size_t part) const { return {desired.spec->key, part}; }
    [[nodiscard]] const BookedPart& booked(std::size_t part) const { return desired.spec->parts[part]; }
    [[nodiscard]] bool is_over(const ReservationGroup& group) const;
    [[nodiscard]] bool shares_nodes(std::size_t part) const;
    [[nodiscard]] CallAttempts& attempts_to_reserve(const ReservationGroup& group) const;
  };

  [[nodiscard]] ReadScope widen_scope(ReadScope scope, const DesiredState& desired_state);
  void reconcile_pass(const DesiredState& desired_state, ReadScope scope);
  [[nodiscard]] std::vector<BookingInPass> bookings_in(const DesiredState& desired_state);
  void collect_garbage(const DesiredState& desired_state, const std::vector<BookingInPass>& bookings);
  void reconcile_booking(const BookingInPass& booking);

  bool keep_reserved(const ReservationGroup& group, const BookingInPass& booking);
  void make_reservation(const ReservationGroup& group, const BookingInPass& booking, CallAttempts& attempts);
  void amend_reservation(const NativeReservation& actual, const ReservationGroup& group,
                         const BookingInPass& booking, CallAttempts& attempts);
  [[nodiscard]] std::vector<const NativeReservation*> still_to_replace(const BookingInPass& booking) const;
  [[nodiscard]] std::vector<const NativeReservation*> overlapped_by(const ReservationGroup& group,
                                                                    const BookingInPass& booking) const;
  [[nodiscard]] bool must_take_over(const ReservationGroup& group, const DesiredBooking& desired) const;
  void wake_nodes(const ReservationGroup& group, const BookingInPass& booking);
  void answer_extension(const BookingInPass& booking);
  void undo_extension(const BookingInPass& booking);
  void hold_licenses(const std::vector<BookingInPass>& bookings);

  bool keep_exclusively_reserved(const NativeReservation& actual, const ReservationGroup& group,
                                 const BookingInPass& booking);
  void make_way_for(const NativeReservation& wanted);

  [[nodiscard]] bool has_started(const ReservationGroup& group, const BookingInPass& booking) const;
  bool try_to_reserve_partly(NativeReservation wanted, const ReservationGroup& group,
                             const BookingInPass& booking);
  bool keep_partly_reserved(const NativeReservation& partial, const ReservationGroup& group,
                            const BookingInPass& booking);
  void give_back_the_rest(const ReservationGroup& group, const BookingInPass& booking);
  void remove_reservation(const NativeReservation& reservation, const NativeReservation* successor,
                          const ReservationGroup& group, const BookingInPass& booking);

  bool is_due_for_submission(const ReservationGroup& group, const BookingInPass& booking);
  void start_early_to_wake_nodes(std::vector<BookingInPass>& bookings) const;

  // `group` is null for a placeholder. Returns the part's job, or null if it has no usable one yet.
  const NativeJob* keep_submitted(std::size_t part, const ReservationGroup* group,
                                  const BookingInPass& booking);
  void check_job(const NativeJob& job, const BookingInPass& booking);
  void watch(const NativeJob& job, const BookingInPass& booking);
  void submit(std::size_t part, const ReservationGroup* group, const BookingInPass& booking);
  void admit_due(const ReservationGroup& group, const BookingInPass& booking);
  [[nodiscard]] bool keeps_nodes_for_a_follower(std::size_t part, const BookingInPass& booking) const;
  [[nodiscard]] const NativeJob* job_of(std::size_t part, const BookingInPass& booking) const;

  // Makes the call, unless it has failed too often already, in which case it returns the last error. A call
  // that fails now is not reported, because only the next read shows whether it took effect.
  std::optional<SiteError> try_call(CallAttempts& attempts, const std::function<void()>& call);
  void fail(const BookingInPass& booking, ReconcileResult::PartFailure failure);
  void fail(const BookingInPass& booking, std::size_t part, const std::string& what, const SiteError& error);
  void watch_at(Instant when) { watch_due_ = std::min(watch_due_, when); }

  BatchSystem& batch_system_;
  BatchSettings settings_;
  const ShepherdChannel& channel_;
  SiteSnapshot snapshot_;
  GarbageCollector collector_;
  std::map<BookingKey, BookingProgress> progress_;
  bool may_reserve_ = false;
  std::optional<SiteView> reported_view_;
  Instant poll_due_{};
  Instant watch_due_ = never;  // when the site's jobs must be read again

  // The state of the round that is under way.
  ReconcileResult result_;
  Time now_{};
  bool acted_ = false;
  // Reservations of bookings that have moved or been preempted, which stand until their successors have
  // theirs.
  std::vector<const NativeReservation*> being_replaced_;
};

}  // namespace tutti::agent

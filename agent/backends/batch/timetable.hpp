// When a booking's jobs are let in at its site, and the reservations that keep their nodes for them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "agent/backends/batch/wishes.hpp"

namespace tutti::agent {

using Ranks = std::vector<std::int64_t>;  // in rising order

bool share_a_rank(std::span<const std::int64_t> left, std::span<const std::int64_t> right);

// Parts that have one reservation between them.
struct ReservationGroup {
  std::vector<std::size_t> parts;  // in order
  Ranks ranks;
  Interval interval;  // that their jobs need
  Time opens{};       // sooner, so that the site's own job before them has gone by then
  bool overlaps_sibling = false;
  // Its jobs queue at once, with no reservation, for nodes that a preempted job still has.
  bool takes_over = false;
};

struct SiteTiming {
  Seconds overrun{0};
  Seconds epilog{0};
  bool admission_ends_reservation = false;
};

class Timetable {
 public:
  struct Part {
    Ranks ranks;       // of its nodes, as the site numbers them now
    Time begin{};      // when its job is let in
    Seconds limit{0};  // its job's time limit
  };

  // `ranks` has one list a part.
  Timetable(const DesiredBooking& wish, std::vector<Ranks> ranks, const BatchSettings& settings,
            const SiteTiming& timing);

  void take_over(ReservationGroup& party, Time now);

  std::vector<Part> parts;
  std::vector<ReservationGroup> parties;  // none for placeholders
  Seconds grace{0};

 private:
  void join_parts(const DesiredBooking& wish, bool whenever_they_meet);
  void admit_followers_early(const BookingSpec& contract, const BatchSettings& settings, Seconds epilog);
};

// The later parts that need some of this one's nodes before a reservation of their own could begin.
std::vector<std::size_t> close_followers(const BookingSpec& contract, std::size_t part,
                                         const BatchSettings& settings, Seconds epilog);

}  // namespace tutti::agent

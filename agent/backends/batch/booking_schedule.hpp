// Works out when each of a booking's batch jobs may start, its time limit, and the reservations that keep the
// nodes for those jobs. It makes no call to the site.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "agent/backends/batch/batch_settings.hpp"
#include "agent/backends/batch/desired_state.hpp"
#include "agent/backends/batch/reservation_kind.hpp"

namespace tutti::agent {

using Ranks = std::vector<std::int64_t>;  // in rising order

bool ranks_overlap(std::span<const std::int64_t> left, std::span<const std::int64_t> right);

// Parts that share one reservation.
struct ReservationGroup {
  std::vector<std::size_t> parts;  // sorted; the first one names the reservation
  Ranks ranks;
  Interval interval;  // for which the parts' jobs need the nodes
  // The reservation starts earlier than `interval`, so that a site's job that ends just before it has been
  // killed and cleaned up in time.
  Time opens{};
  // Another group of the same booking has some of these nodes for some of this time.
  bool overlaps_sibling = false;
  // The group gets no reservation. Its jobs queue at once, for nodes that a preempted job still has or that
  // they must wake.
  bool takes_over = false;
  // Other jobs may have the rest of its nodes.
  bool shares_nodes = false;
};

// See SiteState and BatchSystem for these three.
struct SiteTiming {
  Seconds overrun{0};
  Seconds epilog{0};
  ReservationKind reservation_kind = ReservationKind::overlapping;
};

class BookingSchedule {
 public:
  struct Part {
    Ranks ranks;       // of its nodes, as the site numbers them now
    Time begin{};      // when its job is admitted
    Seconds limit{0};  // its job's time limit
  };

  // `ranks` has one list for each part.
  BookingSchedule(const DesiredBooking& desired, std::vector<Ranks> ranks, const BatchSettings& settings,
                  const SiteTiming& timing);

  // Lets the jobs that begin the group enter the site's queue now, and lengthens their time limits to match.
  void take_over(ReservationGroup& group, Time now);

  std::vector<Part> parts;
  std::vector<ReservationGroup> groups;  // none for placeholders
  Seconds grace{0};

 private:
  void join_parts(const DesiredBooking& desired, bool whenever_they_meet);
  void admit_followers_early(const BookingSpec& booking, const BatchSettings& settings, Seconds epilog);
};

// The indexes of the later parts that need some of this part's nodes so soon after it that there is no room
// for a reservation of their own in between.
std::vector<std::size_t> close_followers(const BookingSpec& booking, std::size_t part,
                                         const BatchSettings& settings, Seconds epilog);

}  // namespace tutti::agent

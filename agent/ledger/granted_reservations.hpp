// The reservations that a site has granted, as the times and the nodes on which parts can be booked.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/site_view.hpp"
#include "core/match/matcher.hpp"

namespace tutti::agent {

class GrantedReservations {
 public:
  GrantedReservations() = default;
  // A part's batch job needs its reservation from `before` the part until `after` it.
  GrantedReservations(const SiteView& site, const Matcher& matcher, Seconds before, Seconds after);

  // The starts of a job at which each demand lies within the reservation that its request names, in order.
  [[nodiscard]] std::vector<Interval> starts_for(std::span<const Demand> demands) const;

  // Says why a part on these nodes would not lie within that reservation, if so.
  [[nodiscard]] std::optional<std::string> find_misfit(const std::string& name, const Allocation& nodes,
                                                       Interval interval) const;

  // The next time after `time` from which parts can start in some reservation.
  [[nodiscard]] Time next_opening(Time time) const;

  // How much longer than a part its reservation must be, at either end.
  [[nodiscard]] Seconds margin() const { return margin_; }

 private:
  struct Entry {
    std::vector<Interval> covered;  // by the reservation, less the margins
    std::vector<Interval> offered;  // less the opening delay too, which may change under a booking
    std::optional<Allocation> other_nodes;
  };

  const Matcher* matcher_ = nullptr;
  std::map<std::string, Entry> by_name_;
  Seconds margin_{0};
};

// For messages: "beam has 4 nodes from 2027-01-05T08:00:00Z for 2h".
std::string describe(const GrantedReservation& reservation);

}  // namespace tutti::agent

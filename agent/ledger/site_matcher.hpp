// Rewrites a job's demands so that a match meets what the site requires of a placement. A part's nodes must
// lie within one group of the site's topology, its GPUs must be of one type, parts must not share a node
// where the site's jobs cannot, and a later stage must keep off nodes that are still running an earlier
// stage's epilog. Where the site grants reservations, each part must lie within one.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/ledger/granted_reservations.hpp"
#include "agent/ledger/site_view.hpp"

namespace tutti::agent {

// Each method does what the Matcher's method of the same name does, for the demands given to the constructor.
// A page ends early rather than use up the whole budget, and ends where it begins if no search got that far.
class SiteMatcher {
 public:
  // The demands must outlive this object. A part's job in the batch system begins `lead` before the part.
  SiteMatcher(const Matcher& matcher, const SiteView& site, const GrantedReservations& granted, Seconds lead,
              std::span<const Demand> demands);

  SiteMatcher(const SiteMatcher&) = delete;

  [[nodiscard]] std::optional<Shortfall> unsatisfiable() const;
  [[nodiscard]] bool fits_at(Time start) const;
  [[nodiscard]] std::optional<Match> match_at(Time start) const;
  [[nodiscard]] std::optional<Match> match_earliest(Time from) const;
  [[nodiscard]] Shortfall shortfall_at(Time start) const;
  [[nodiscard]] WindowPage windows(Seconds duration, Interval range, std::size_t limit,
                                   Time last_start) const;
  [[nodiscard]] CapacityPage capacity(Time from, std::size_t limit) const;

  // Whether the site adds nothing to what the demands ask for.
  [[nodiscard]] bool takes_demands_as_given() const { return rewritten_.empty() && !in_reservations_; }

  // The first start from `from` on that granted reservations would allow, if nothing were booked in them.
  [[nodiscard]] Time next_start_in_reservations(Time from) const;

 private:
  [[nodiscard]] Time next_start(std::size_t alternative, Time from) const;
  [[nodiscard]] WindowPage windows_of(std::size_t alternative, Seconds duration, Interval range,
                                      std::size_t limit, Time last_start) const;
  [[nodiscard]] CapacityPage capacity_of(std::size_t alternative, Time from, std::size_t limit) const;
  template <class Page, class Search>
  [[nodiscard]] Page page_of(std::size_t alternative, Page unknown, Search search) const;
  void rewrite(std::vector<Demand> demands, std::string rule);

  const Matcher& matcher_;
  std::span<const Demand> demands_;
  std::vector<std::vector<Demand>> rewritten_;
  std::string rule_;  // what the rewritten demands need beyond the originals, in words for the user
  std::vector<std::span<const Demand>> alternatives_;  // a match for any one of these is enough
  bool in_reservations_ = false;
  std::vector<std::vector<Interval>> starts_;  // if so, those that each alternative may have
};

}  // namespace tutti::agent

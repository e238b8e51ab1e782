// The matcher, held to what the site requires of a placement: a part's nodes lie within one group of its
// topology, parts share no node where its jobs cannot, and a later stage keeps off nodes that an earlier
// one's epilog still occupies.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "agent/ledger/site_view.hpp"

namespace tutti::agent {

// Each method is the Matcher's of the same name.
class SiteMatcher {
 public:
  // The demands must outlive it. A part's job begins `lead` before the part does.
  SiteMatcher(const Matcher& matcher, const SiteView& site, Seconds lead, std::span<const Demand> demands);

  SiteMatcher(const SiteMatcher&) = delete;

  [[nodiscard]] std::optional<Shortfall> unsatisfiable() const;
  [[nodiscard]] std::optional<Match> match_at(Time start) const;
  [[nodiscard]] std::optional<Match> match_earliest(Time from) const;
  [[nodiscard]] Shortfall shortfall_at(Time start) const;
  [[nodiscard]] WindowPage windows(Seconds duration, Interval range, std::size_t limit,
                                   Time last_start) const;
  [[nodiscard]] CapacityPage capacity(Time from, std::size_t limit) const;

 private:
  void rewrite(std::vector<Demand> demands, std::string rule);

  const Matcher& matcher_;
  std::span<const Demand> demands_;
  std::vector<std::vector<Demand>> rewritten_;
  std::string rule_;  // what they need, as rewritten, that they did not before
  std::vector<std::span<const Demand>> alternatives_;  // any one of these will do
};

}  // namespace tutti::agent

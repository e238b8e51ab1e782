// The links between clusters, and the bandwidth that jobs have booked on them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/placement/limit_calendar.hpp"
#include "broker/placement/policy.hpp"
#include "core/model/job.hpp"

namespace tutti::broker {

class Network {
 public:
  explicit Network(const std::vector<LinkRules>& links);
  ~Network();

  // The hops of the quickest route that meets the link's bounds. It must have the bandwidth free `during`
  // that time, beside the job's `own` claims and, unless `alone`, what is charged.
  [[nodiscard]] std::optional<std::vector<std::string>> route(const std::string& from, const std::string& to,
                                                              const LinkSpec& link, Interval during,
                                                              std::span<const LimitUse> own,
                                                              bool alone) const;

  // Null for a hop that the policy no longer has.
  [[nodiscard]] LimitCalendar* hop(const std::string& name) const;

  [[nodiscard]] Time next_decrease(Time from) const;

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

// When two parts need their link: while both run or, if they never do, while the later one does.
Interval link_interval(Interval from, Interval to);

}  // namespace tutti::broker

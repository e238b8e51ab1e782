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

  // Returns the hops of the route with the least latency between two clusters, or nothing if no route meets
  // the link's bounds. Each hop must have the link's bandwidth free through `during`, beside the job's `own`
  // uses and, unless `alone` is set, beside what other jobs are charged.
  [[nodiscard]] std::optional<std::vector<std::string>> route(const std::string& from, const std::string& to,
                                                              const LinkSpec& link, Interval during,
                                                              std::span<const LimitUse> own,
                                                              bool alone) const;

  [[nodiscard]] std::size_t hop_count() const;

  // Returns the calendar of a hop's bandwidth, or null if the policy no longer has that hop.
  [[nodiscard]] LimitCalendar* hop(const std::string& name) const;

  // The first time after `from` at which the booked bandwidth of any hop decreases, or never.
  [[nodiscard]] Time next_decrease(Time from) const;

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

// Given two parts' intervals, says when they need their link: while both run or, if they never run together,
// while the later part runs.
Interval link_interval(Interval from, Interval to);

}  // namespace tutti::broker

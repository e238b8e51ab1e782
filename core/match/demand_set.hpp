// One job's demands on one cluster, and whether they fit together at a given start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "core/match/availability.hpp"
#include "core/match/calendar.hpp"
#include "core/match/compiled_request.hpp"

namespace tutti::match {

// A demand whose request has been compiled for the cluster.
struct CompiledDemand {
  std::shared_ptr<const CompiledRequest> compiled;
  Interval interval;  // for a job that starts at time 0

  // The interval that the demand needs if its job may start at `start` or up to `slack` later.
  [[nodiscard]] Interval at(Time start, Seconds slack = {}) const {
    const Time from = start + interval.start.time_since_epoch();
    return {from, after(after(from, interval.length()), slack)};
  }
};

// The calendar and the start at which demands are tried. With no calendar, they are
// tried on the empty cluster.
struct MatchContext {
  const Calendar* calendar = nullptr;
  Time start{};
  Seconds slack{0};  // the same resources must also do for a start this much later
};

// The term that could not be met.
struct UnmetTerm {
  std::size_t demand = 0;
  const Term* term = nullptr;  // null if the demand exceeded its limit on nodes
  std::int64_t found = 0;      // how many copies of the term could be had
};

class DemandSet {
 public:
  DemandSet(const ResourceGraph& graph, std::vector<CompiledDemand> demands, SearchBudget& budget);

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }
  [[nodiscard]] SearchBudget& budget() const { return *budget_; }
  [[nodiscard]] std::span<const CompiledDemand> demands() const { return demands_; }

  // The job's first and last starts that keep every demand within the cluster's lifetime. The last is before
  // the first if a demand is unsatisfiable, or is longer than its partition allows.
  [[nodiscard]] Time first_start() const { return first_start_; }
  [[nodiscard]] Time latest_start() const { return latest_start_; }

  // Is `fits` certain to succeed whenever the demands can be met? If not, its greedy search may miss a way.
  [[nodiscard]] bool exact() const;

  // Neither of these checks the start against first_start() and latest_start().
  [[nodiscard]] bool fits(const MatchContext& context) const;
  [[nodiscard]] std::variant<std::vector<Allocation>, UnmetTerm> place(const MatchContext& context,
                                                                       MatchPolicy policy) const;

  [[nodiscard]] Availability availability(const CompiledDemand& demand, const MatchContext& context) const;

 private:
  const ResourceGraph* graph_;
  SearchBudget* budget_;
  std::vector<CompiledDemand> demands_;
  Time first_start_ = Time::min();
  Time latest_start_ = never - Seconds{1};
  // Counting free resources decides whether the demands fit, so no trial placement is needed.
  bool decided_by_count_ = false;
};

}  // namespace tutti::match

// One job's demands on one cluster, matched together at a given start.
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

// A demand with its plan.
struct CompiledDemand {
  std::shared_ptr<const CompiledRequest> compiled;
  Interval interval;  // for a job that starts at time 0

  // For a job that starts at `start`, or up to `slack` later.
  [[nodiscard]] Interval at(Time start, Seconds slack = {}) const {
    const Time from = start + interval.start.time_since_epoch();
    return {from, after(after(from, interval.length()), slack)};
  }
};

// Where and when to try the demands. With no calendar, on the empty cluster.
struct MatchContext {
  const Calendar* calendar = nullptr;
  Time start{};
  Seconds slack{0};  // the same resources must also do for a start this much later
};

// The term that could not be met.
struct UnmetTerm {
  std::size_t demand = 0;
  const Term* term = nullptr;  // null if it was the partition's limit on nodes that failed
  std::int64_t found = 0;
};

class DemandSet {
 public:
  DemandSet(const ResourceGraph& graph, std::vector<CompiledDemand> demands);

  [[nodiscard]] const ResourceGraph& graph() const { return *graph_; }
  [[nodiscard]] std::span<const CompiledDemand> demands() const { return demands_; }

  // The job's first and last starts that keep every demand within the cluster's lifetime. The last is before
  // the first if a demand has a flaw or is longer than its partition allows.
  [[nodiscard]] Time first_start() const { return first_start_; }
  [[nodiscard]] Time latest_start() const { return latest_start_; }

  // Does `fits` find a way whenever there is one?
  [[nodiscard]] bool exact() const;

  // Neither checks the start against the two above.
  [[nodiscard]] bool fits(const MatchContext& context) const;
  [[nodiscard]] std::variant<std::vector<Allocation>, UnmetTerm> place(const MatchContext& context,
                                                                       MatchPolicy policy) const;

  [[nodiscard]] Availability availability(const CompiledDemand& demand, const MatchContext& context) const;

 private:
  const ResourceGraph* graph_;
  std::vector<CompiledDemand> demands_;
  Time first_start_ = Time::min();
  Time latest_start_ = never - Seconds{1};
  bool decided_by_count_ = false;
};

}  // namespace tutti::match

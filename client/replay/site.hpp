// What stands in for a cluster and its agent's back end in a replay.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "agent/ledger/ledger.hpp"
#include "client/replay/workload.hpp"

namespace tutti::replay {

inline constexpr Time first_submission{std::chrono::days{1}};

// The jobs of a replay, and what has become of them. The broker knows a job by its index, as its name.
struct JobOutcomes {
  static constexpr Seconds not_started{-1};

  explicit JobOutcomes(std::span<const WorkloadJob> all) : jobs(all), waits(all.size(), not_started) {}

  void note_start(std::size_t index, Instant began);

  std::span<const WorkloadJob> jobs;
  std::vector<Seconds> waits;
  std::size_t started = 0;
  std::size_t pending_at_broker = 0;
  double idle_node_seconds = 0;  // of placeholders
};

// A cluster that only the federation uses. It carries out each command at once, and its jobs run for as long
// as the log says.
class Site {
 public:
  Site(JobOutcomes& outcomes, std::int64_t nodes);
  Site(const Site&) = delete;
  virtual ~Site() = default;

  [[nodiscard]] const agent::SiteView& empty_view() const { return empty_view_; }

  virtual void apply(const agent::BackendCommand& command, Instant now);

  // Tells the ledger what has happened by now. Returns whether there was anything.
  virtual bool report(agent::Ledger& ledger, Instant now);
  [[nodiscard]] virtual Instant wake() const {
    return events_.empty() ? Instant{never} : events_.begin()->first;
  }

 protected:
  [[nodiscard]] JobOutcomes& outcomes() const { return outcomes_; }
  void emit(Instant when, agent::BackendEvent event) { events_.emplace(when, std::move(event)); }

 private:
  JobOutcomes& outcomes_;
  agent::SiteView empty_view_;
  std::multimap<Instant, agent::BackendEvent> events_;
};

}  // namespace tutti::replay

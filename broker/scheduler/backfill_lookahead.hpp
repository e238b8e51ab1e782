// Backfill mostly finds that a job cannot start, and one job at a time that costs a round trip each. So the
// jobs that wait for their turn on far clusters are probed for side by side.
//
// Only a lack of room is remembered. The jobs ahead can but take more room, so it still holds when the job's
// turn comes, unless something has been freed or moved meanwhile.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

class BackfillLookahead {
 public:
  // How many jobs, from the front of those that are due, are worth looking at.
  static constexpr int depth = 32;

  BackfillLookahead(const Clock& clock, const Federation& federation, WindowFinder& finder,
                    const PendingQueue& queue)
      : clock_(clock), federation_(federation), finder_(finder), queue_(queue) {}

  // Whether the job's clusters are far enough away, and have not been asked about it as things stand.
  [[nodiscard]] bool is_worth_a_probe(const JobEntry& job) const;
  // Begins the search that the job would make to start now.
  void probe(const JobEntry& job, SearchRequest request, WindowFinder::Options options);

  // Call at the job's turn. Returns the search that found no room for it, if that still holds.
  std::optional<SearchResult> take_failure(const JobEntry& job);
  void forget(JobId job) { probes_.erase(job); }

 private:
  struct Probe {
    Attempt plan{};
    Generation generation = 0;
    std::uint64_t revisions = 0;  // of the job's clusters, summed
    std::optional<SearchResult> failure;
  };

  [[nodiscard]] std::uint64_t revisions_for(const JobEntry& job) const;
  [[nodiscard]] bool still_holds(const Probe& probe, const JobEntry& job) const;

  const Clock& clock_;
  const Federation& federation_;
  WindowFinder& finder_;
  const PendingQueue& queue_;
  std::map<JobId, std::shared_ptr<Probe>> probes_;
  int under_way_ = 0;
};

}  // namespace tutti::broker

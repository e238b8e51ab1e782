// Asks each cluster for its windows, page by page, until a common one is found. broker/placement decides what
// to ask and does the search; this carries the questions and the answers.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/placement/window_search.hpp"
#include "broker/scheduler/job_table.hpp"
#include "broker/scheduler/quota_tracker.hpp"

namespace tutti::broker {

// A job can still be planned for this long after its fixed start, which may have been given as `now`.
inline constexpr Seconds fixed_start_leeway{2};

class WindowFinder {
 public:
  struct Options {
    std::vector<BookingKey> as_if_gone;  // bookings that the job could replace, displace or preempt
    // A cluster that does not answer in time is taken to be down. It normally gets only `Timing::patience`.
    bool waits_for_slow_clusters = false;
  };

  WindowFinder(const Clock& clock, const Settings& settings, Federation& federation, const JobTable& jobs,
               const QuotaTracker& quotas)
      : clock_(clock), settings_(settings), federation_(federation), jobs_(jobs), quotas_(quotas) {}

  // A request for the job's earliest window on these clusters, under the limits of its queue and its bank.
  [[nodiscard]] SearchRequest request_for(const Job& job, std::span<const Cluster* const> clusters) const;

  // `done` is called before this returns if no cluster has to be asked.
  void search(SearchRequest request, Options options, std::function<void(const WindowSearch&)> done);

 private:
  struct Progress;

  void ask_next_round(const std::shared_ptr<Progress>& progress);
  void take_answers(Progress& progress, std::span<const std::size_t> asked, Instant sent,
                    Federation::Answers answers) const;

  const Clock& clock_;
  const Settings& settings_;
  Federation& federation_;
  const JobTable& jobs_;
  const QuotaTracker& quotas_;
};

}  // namespace tutti::broker

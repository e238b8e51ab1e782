// Asks each cluster for its windows, page by page, until a common one is found. broker/placement decides what
// to ask and does the search; this carries the questions and the answers, and shares the broker's time among
// the searches.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/placement/window_search.hpp"
#include "broker/scheduler/job_table.hpp"
#include "broker/scheduler/predictor.hpp"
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
    // The search answers a user's request. One user has only so many of those under way, and the rest wait,
    // so that agents never have a long queue of them in front of other users' questions.
    bool for_a_request = false;
    Instant give_up_at = never;   // the search then ends as if its budget had run out
    bool may_predict = false;     // the clusters' answers, rather than wait for them
    bool many_jobs_wait = false;  // so that it may pay to learn how to predict
  };

  WindowFinder(const Clock& clock, const Settings& settings, Federation& federation, const JobTable& jobs,
               const QuotaTracker& quotas, Predictor& predictor)
      : clock_(clock),
        settings_(settings),
        federation_(federation),
        jobs_(jobs),
        quotas_(quotas),
        predictor_(predictor) {}

  // A request for the job's earliest window on these clusters, under the limits of its queue and its bank.
  [[nodiscard]] SearchRequest request_for(const Job& job, std::span<const Cluster* const> clusters) const;

  // `done` may be called before this returns.
  void search(SearchRequest request, Options options, std::function<void(const WindowSearch&)> done);

  // Call once in each step of the engine. It goes on with the searches that had to wait, and returns how many
  // steps of work were taken since the last call.
  std::int64_t resume();
  [[nodiscard]] bool has_searches_to_resume() const { return !paused_.empty(); }
  [[nodiscard]] bool is_holding_back(const std::string& user) const;

 private:
  struct Progress;
  struct UserSearches {
    std::size_t weight = 0;  // of those that are under way
    std::deque<std::shared_ptr<Progress>> held_back;
  };

  struct AskedCluster {
    std::size_t index = 0;  // among the request's clusters
    std::optional<Predictor::SentProbe> to_learn_from;
  };

  void advance(const std::shared_ptr<Progress>& progress);
  void pause(const std::shared_ptr<Progress>& progress);
  bool ask(const std::shared_ptr<Progress>& progress, std::vector<ClusterQuestions> wanted);
  void take_answers(Progress& progress, std::span<const AskedCluster> asked, Instant sent,
                    Federation::Answers answers) const;
  void finish(const Progress& progress);

  const Clock& clock_;
  const Settings& settings_;
  Federation& federation_;
  const JobTable& jobs_;
  const QuotaTracker& quotas_;
  Predictor& predictor_;

  WorkBudget budget_{steps_at_a_stretch};
  // By the steps that each has taken so far, so that a costly search does not delay a cheap one.
  std::multimap<std::int64_t, std::shared_ptr<Progress>> paused_;
  std::map<std::string, UserSearches> requests_;  // by user
};

}  // namespace tutti::broker

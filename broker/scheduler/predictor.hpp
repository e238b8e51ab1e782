// Predicts clusters' answers while many jobs are booked in a row, so that a job need not wait a round trip
// for its probe. There are two ways. A copy of the cluster's calendar answers for demands of whole nodes. And
// any probe that repeats an earlier one gets that probe's answer.
//
// Since the answer was given or the copy made, the cluster has only lost room, or all this is forgotten. So a
// prediction may offer too much, but never too little: if the hold that follows succeeds, its start is the
// one that a real probe would have found. HoldOrder deals with a hold that does not.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/placement/calendar_copy.hpp"

namespace tutti::broker {

class Predictor {
 public:
  using Answers = std::vector<peer::Answer>;

  // A probe that was sent in order to learn from its offer, and how things stood then.
  struct SentProbe {
    peer::Probe probe;
    std::uint64_t revision = 0;
    std::int64_t jobs = 0;
  };

  explicit Predictor(const Clock& clock) : clock_(clock) {}

  // Returns nothing if the cluster must be asked.
  std::optional<Answers> predict(const Cluster& cluster, const peer::Probe& probe, WorkBudget& budget);

  // Has the probe ask for what predictions need, if they are likely to pay. Give the result to learn().
  std::optional<SentProbe> prepare(const Cluster& cluster, peer::Probe& probe, bool many_jobs_wait);
  void learn(const Cluster& cluster, const SentProbe& sent, const peer::Offer& offer);

  // Call when a job's holds are sent, for each cluster that it could have gone to.
  void note_job(const Cluster& cluster, bool was_predicted);
  // Then call for each hold. Returns the ranks that its parts are expected to get, if a copy goes by that.
  std::vector<std::string> note_hold(const Cluster& cluster, const peer::Hold& hold);
  // Call when a job's predicted holds have turned out right, for the same clusters as note_job().
  void note_success(const Cluster& cluster);
  void forget(const Cluster& cluster);

  void forget_idle_clusters();

 private:
  // What is known of a cluster for as long as its revision stays the same.
  struct Streak {
    std::uint64_t revision = 0;
    std::int64_t jobs = 0;
    std::int64_t predicted_jobs = 0;
    std::int64_t successes = 0;
    std::optional<CalendarCopy> copy;
    std::deque<std::pair<std::string, Answers>> answered;  // by the encoded probe, the latest last
  };
  struct Knowledge {
    Streak streak;
    std::int64_t jobs_before_predicting = 3;
    Instant last_job{};
  };

  // Null if the cluster has had no job lately.
  Knowledge* find(const Cluster& cluster);
  [[nodiscard]] bool has_room_for_a_copy() const;
  static void end_streak(Knowledge& knowledge, const Cluster& cluster);

  const Clock& clock_;
  std::map<std::size_t, Knowledge> clusters_;  // by Cluster::index
  Instant next_sweep_{};
};

}  // namespace tutti::broker

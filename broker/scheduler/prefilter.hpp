// Rules jobs out without asking any cluster, so that a long queue costs few probes. It goes by what the
// clusters last said is free, by the limits, and by what probes for jobs with the same signature have found.
#pragma once

#include <optional>
#include <unordered_map>
#include <utility>

#include "broker/scheduler/pending_queue.hpp"
#include "broker/scheduler/preemptor.hpp"

namespace tutti::broker {

// Why a job cannot start now. Most are never shown, so one is put into words only on demand.
struct PrefilterFailure {
  enum class Kind { not_before, limit, resources };

  Kind kind = Kind::resources;
  std::optional<std::size_t> part;       // that lacks resources, if that is known
  const LimitCalendar* limit = nullptr;  // that is used up
};

Reason reason_from(const PrefilterFailure& failure, const JobEntry& job);

class Prefilter {
 public:
  Prefilter(const Clock& clock, const Federation& federation, const QuotaTracker& quotas,
            const PendingQueue& queue, const Preemptor& preemptor)
      : clock_(clock), federation_(federation), quotas_(quotas), queue_(queue), preemptor_(preemptor) {}

  // Nothing if the job might start now. Only a probe can tell that it does.
  [[nodiscard]] std::optional<PrefilterFailure> check(const JobEntry& job) const;

  // Whether the clusters' free resources are too few for the job to start now, if it displaces nobody.
  [[nodiscard]] bool lacks_room(const JobEntry& job) const {
    return part_without_room(job, never).has_value();
  }

  // A probe has found that the job cannot start now. Until resources are freed, check() then fails every job
  // with its signature that is at least as long.
  void note_cannot_start(const JobEntry& job);

  // The same for a job that has no window at all. That holds until a cluster or the policy changes.
  void note_inadmissible(const JobEntry& job, Reason reason);
  [[nodiscard]] const Reason* known_inadmissible(const JobEntry& job) const;
  void forget_inadmissible() { inadmissible_.clear(); }

 private:
  struct Inadmissible {
    Seconds from_duration{0};
    Reason reason;
  };

  [[nodiscard]] std::optional<std::size_t> part_without_room(const JobEntry& job, Time certain_until) const;
  [[nodiscard]] bool may_have_room(const PartNeeds& part, Time certain_until) const;
  [[nodiscard]] bool is_known_not_to_start(const JobEntry& job) const;

  const Clock& clock_;
  const Federation& federation_;
  const QuotaTracker& quotas_;
  const PendingQueue& queue_;
  const Preemptor& preemptor_;

  std::unordered_map<JobSignature, Seconds> cannot_start_;  // the shortest duration that could not
  Generation cannot_start_as_of_ = 0;
  std::unordered_map<JobSignature, Inadmissible> inadmissible_;
};

}  // namespace tutti::broker

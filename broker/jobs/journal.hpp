// Collects what one step has changed: jobs to store, events, log lines and measurements.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/jobs/job.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

// Something for the daemon to count or time.
struct Measurement {
  enum class Kind { wait, commit_latency, start_skew, refusal, preemption };

  Kind kind{};
  Millis span{0};
};

class Journal {
 public:
  // The job must be looked at again, and with `save` stored before anything is sent.
  void touch(const Job& job) { touched_.insert(job.id); }
  void save(const Job& job);

  // Gives the job a state, with a line in its history, and saves it.
  void record(Job& job, JobState state, std::string text);

  void warn(std::string cluster, std::string text);
  void measure(Measurement::Kind kind, Millis span = {}) { measurements.push_back({kind, span}); }

  std::optional<JobId> pop_touched();

  Instant now{};
  std::int64_t last_cursor = 0;
  std::set<JobId> unsaved;
  std::vector<Event> events;
  std::vector<LogLine> log;
  std::vector<Measurement> measurements;

 private:
  std::set<JobId> touched_;
};

}  // namespace tutti::broker

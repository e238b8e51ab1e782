// Collects what the engine's present step has changed: jobs to store, events, log lines and measurements.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/clusters/clock.hpp"
#include "broker/jobs/job.hpp"
#include "core/model/record.hpp"

namespace tutti::broker {

// Something for the daemon to count or time, for its metrics.
struct Measurement {
  enum class Kind { wait, commit_latency, start_skew, refusal, preemption };

  Kind kind{};
  Millis span{0};
};

class Journal {
 public:
  explicit Journal(const Clock& clock) : clock_(clock) {}

  // Has the engine look at the job again before it does anything else.
  void mark_changed(const Job& job) { changed_.insert(job.id); }
  // Marks the job as changed, and has it stored before any of this step's messages is sent.
  void save(const Job& job);
  void save(const JobArray& array) { unsaved_arrays.insert(array.id); }
  // Adds an event, with the job's present state, to the job's history and to the log, and saves the job.
  void record(Job& job, std::string text, bool lacks_outputs = false);

  void measure(Measurement::Kind kind, Millis span = {}) { measurements.push_back({kind, span}); }

  std::optional<JobId> pop_changed();

  std::int64_t last_cursor = 0;  // of the latest event
  std::set<JobId> unsaved;
  std::set<JobId> unsaved_arrays;
  std::vector<Event> events;
  std::vector<LogLine> log;
  std::vector<Measurement> measurements;

 private:
  const Clock& clock_;
  std::set<JobId> changed_;
};

}  // namespace tutti::broker

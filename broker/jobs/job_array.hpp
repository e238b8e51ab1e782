// A job array as the broker keeps it. Its members share one description, and have ids that follow one
// another.
//
// As in Slurm, a member is split off, and so gets a record of its own, only when it is about to be planned or
// somebody changes it. Until then it costs nothing, however large the array is.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/model/job.hpp"
#include "core/model/size.hpp"
#include "core/protocol/views.hpp"

namespace tutti::broker {

// What the feasibility check found of a job's description.
struct FeasibilityFindings {
  bool fully_checked = false;   // every cluster that the job may use has answered
  bool smallest_nodes = false;  // the job fits its limits only on the nodes that count for least
  // It does not fit on the clusters that have its scripts' commands, such as srun.
  bool forgoes_commands = false;
  Size least;  // what it counts for at least, throughout, wherever it is placed
};

// What is stored of an array, besides its description.
struct ArrayRecord : FeasibilityFindings {
  JobId id{};  // that of its first member
  std::string user;
  Instant submitted{};
  JobId next{};            // every member before this one has been split off, and later ones may have been
  Attempt last_attempt{};  // with which a member begins
  std::map<JobState, std::int64_t> ended;  // how many members have ended in each state
  JobState told = JobState::pending;       // the state of the whole, as far as notifications have followed it
  std::optional<Instant> finished;         // when the last member ended

  TUTTI_FIELDS(id, user, submitted, next, last_attempt, ended, told, finished, fully_checked, smallest_nodes,
               forgoes_commands, least)
};

struct JobArray : ArrayRecord {
  JobArray(ArrayRecord record, JobSpec description);

  [[nodiscard]] std::int64_t size() const { return std::ssize(indexes); }
  [[nodiscard]] JobId last() const { return successor(id, size() - 1); }
  [[nodiscard]] std::int64_t index_of(JobId member) const {
    return indexes[format_as(member) - format_as(id)];
  }
  // The first member with this index or a higher one. The result lies past last() if there is none.
  [[nodiscard]] JobId first_from(std::int64_t index) const;
  [[nodiscard]] std::optional<JobId> member_with(std::int64_t index) const;

  [[nodiscard]] std::int64_t count_ended() const;
  // Members that have ended, and did not complete.
  [[nodiscard]] std::int64_t count_failed() const;
  // Of all of its members. No count is 0.
  [[nodiscard]] std::map<JobState, std::int64_t> counts() const;
  // The `array` of its description.
  [[nodiscard]] ArraySpec array_spec() const { return {index_ranges_of(indexes), throttle, extent}; }

  std::shared_ptr<const JobSpec> spec;  // of every member that has not been changed; it has no `array`
  std::int64_t bytes_on_disk = 0;       // as for a job
  std::vector<std::int64_t> indexes;    // of its members, in rising order
  std::int64_t throttle = 0;
  ArrayExtent extent;
  bool is_accepted = false;
  // The unsplit members of the arrays that it follows with aftercorr, when the scheduler last looked.
  std::int64_t unsplit_of_awaited = 0;

  // The job table keeps these.
  std::int64_t unsplit = 0;
  std::map<JobState, std::int64_t> unfinished;  // of the members that have been split off
};

using JobArrays = std::map<JobId, std::shared_ptr<JobArray>>;

}  // namespace tutti::broker

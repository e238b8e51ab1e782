// The jobs that a request's selector chooses.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "broker/scheduler/job_table.hpp"
#include "core/protocol/selector.hpp"

namespace tutti::broker {

class JobSelection {
 public:
  JobSelection(const client::JobSelector& selector, const JobTable& jobs);

  // The lowest id from this one on that the selector's ids allow, if there is any.
  [[nodiscard]] std::optional<JobId> first_from(JobId id) const;
  // Likewise, the highest up to this one.
  [[nodiscard]] std::optional<JobId> last_until(JobId id) const;
  // Whether the description has the selector's labels and name.
  [[nodiscard]] bool matches(const JobSpec& spec) const;
  [[nodiscard]] bool contains(JobId id, const JobTable& jobs) const;

  // The ids in the selector that stand for no job.
  [[nodiscard]] const std::vector<JobId>& unknown() const { return unknown_; }

 private:
  bool has_ids_;
  std::map<JobId, JobId> ranges_;  // the first id of each by its last; they do not overlap
  Labels labels_;
  std::string name_;
  std::vector<JobId> unknown_;
};

}  // namespace tutti::broker

// How a request chooses jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/job.hpp"

namespace tutti::client {

// A job, as in "41", or members of that job's array, as in "41[3-9]". For "41[]" they are every index.
struct JobReference {
  static constexpr IndexRange every_index{0, largest_array_index};

  JobId job{};
  std::optional<IndexRange> members;  // its step is not used

  TUTTI_FIELDS(job, members)
};

// A job is chosen if it is one of `jobs`, has every one of `labels`, and has the name. What is empty here
// rules nothing out.
struct JobSelector {
  std::vector<JobReference> jobs;
  Labels labels;
  std::string name;

  [[nodiscard]] bool empty() const { return jobs.empty() && labels.empty() && name.empty(); }

  TUTTI_FIELDS(jobs, labels, name)
};

}  // namespace tutti::client

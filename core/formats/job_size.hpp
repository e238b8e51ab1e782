// Adds up a job's text while the job is read. Aliases, included files and `per-cluster` entries all repeat
// text, so a small file could otherwise fill the memory before the job is found to be too large.
#pragma once

#include <cstddef>

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

inline constexpr std::size_t max_job_bytes = std::size_t{4} << 20;

// Counts less than the job's encoding takes, so it refuses no job that could be submitted.
class JobSizeLimit {
 public:
  // Both throw InputError, which names `place`, once the job is over the limit. A part is counted without its
  // `per_cluster` entries.
  void add(const PartSpec& part, const Value& place);
  void add(const ClusterOverrides& overrides, const Value& place);

 private:
  void add_bytes(std::size_t bytes, const Value& place);

  std::size_t bytes_ = 0;
};

}  // namespace tutti

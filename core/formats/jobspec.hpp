// Reads Flux jobspecs (RFC 14 and 25), with the constraints of RFC 31.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/value.hpp"
#include "core/model/job.hpp"
#include "core/model/request.hpp"
#include "core/model/time.hpp"

namespace tutti {

// The part of a jobspec that the matcher needs.
struct Requirement {
  ResourceRequest request;
  Seconds duration{0};  // 0 when the jobspec sets no limit
};

struct FluxJobspec {
  ResourceRequest request;  // its partition is left empty: see `queue`
  Seconds duration{0};      // 0 when the jobspec sets no limit

  // These describe the first task. Exactly one of the two counts is set, unless the jobspec has no task.
  std::vector<std::string> command;
  std::int64_t tasks_per_slot = 0;
  std::int64_t total_tasks = 0;

  std::string cwd;
  std::map<std::string, std::string> environment;
  std::string queue;
  std::string bank;
  std::string name;

  std::string json;  // the whole document, for Flux's launcher
};

// Whether the document has `resources` and no `parts`.
bool looks_like_jobspec(const Value& document);

// All throw InputError.
FluxJobspec read_jobspec(std::string_view text, std::string_view origin);
FluxJobspec read_jobspec(const Value& document);
Requirement read_requirement(const Value& document);

// Returns a job with one part, which is named "main".
JobSpec job_of_jobspec(const FluxJobspec& jobspec);

}  // namespace tutti

// Reads whatever `tutti submit` takes: a job file, a plain Flux jobspec, or a batch script.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/file.hpp"
#include "core/formats/submitter.hpp"
#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

inline constexpr std::size_t max_job_file_bytes = mebibyte;

// Replaces what the file says for every part, and for each of its `per-cluster` entries. What is empty here
// replaces nothing.
struct PartOverrides {
  std::vector<std::string> clusters;
  Variables env;  // added to the part's own
  std::string workdir;
  std::vector<std::string> arguments;  // for the parts that run a script
  std::vector<std::string> outputs;    // added to the part's own
  bool sends_current_folder = false;   // as the first input
  bool allocates = false;              // so a part needs no command
};

// The input that --here adds. No job file can give one like it.
Input current_folder_input();

struct JobContext {
  Submitter submitter;
  Value overrides{.kind = Value::Kind::map};  // job-wide keys that replace the file's own
  PartOverrides parts;
};

struct JobFile {
  JobSpec job;
  bool plain_jobspec = false;
  std::vector<std::string> notes;  // warnings about what the author might not expect
};

// All three throw InputError. A script or jobspec that the job names is looked for relative to
// the job's own file.
JobFile read_job_file(const std::filesystem::path& path, const JobContext& context);
JobFile read_job(std::string_view text, std::string_view origin, const JobContext& context);
JobFile read_job(const Value& document, const JobContext& context);

// For a job that is to run again. A new dependency replaces the old ones, and either of start and not-before
// replaces the other. Throws InputError.
JobSpec with_overrides(JobSpec job, const JobContext& context);

}  // namespace tutti

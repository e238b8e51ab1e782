// What `tutti submit` takes: a job file, a plain Flux jobspec, or an sbatch script.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/file.hpp"
#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

inline constexpr std::size_t max_job_file_bytes = mebibyte;

struct JobContext {
  Instant now{};                              // for relative times
  Value overrides{.kind = Value::Kind::map};  // keys of the whole job, which take the place of the file's
};

struct JobFile {
  JobSpec job;
  bool plain_jobspec = false;
  std::vector<std::string> notes;  // what its author might not expect
};

// All throw InputError. The files that a job names are read relative to its origin.
JobFile read_job_file(const std::filesystem::path& path, const JobContext& context);
JobFile read_job(std::string_view text, std::string_view origin, const JobContext& context);
JobFile read_job(const Value& document, const JobContext& context);

}  // namespace tutti

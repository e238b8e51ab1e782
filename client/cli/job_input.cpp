#include "client/cli/job_input.hpp"

#include "client/cli/terminal.hpp"

namespace tutti::cli {

JobFile load_job(const std::string& path, const JobContext& context) {
  auto file = path == "-" ? read_job(read_file("/dev/stdin", max_job_file_bytes), "stdin", context)
                          : read_job_file(path, context);
  for (const auto& note : file.notes) print_notice(note);
  return file;
}

}  // namespace tutti::cli

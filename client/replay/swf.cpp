#include "client/replay/swf.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <memory>
#include <system_error>
#include <utility>

#include "core/formats/file.hpp"
#include "core/match/cluster_spec.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::replay {
namespace {

constexpr std::size_t max_logged_jobs = 20'000'000;
constexpr int max_swf_line = 1 << 16;
constexpr std::chrono::years max_logged_run{10};
constexpr std::size_t swf_field_count = 18;
constexpr std::size_t swf_fields_needed = 9;

// The format writes -1 for what is not known.
std::vector<double> swf_fields(std::string_view line) {
  std::vector<double> fields;
  while (!line.empty() && !line.starts_with(';') && fields.size() < swf_field_count) {
    const auto word = line.substr(0, line.find_first_of(" \t"));
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), fields.emplace_back());
    if (parsed.ec != std::errc{} || parsed.ptr != word.data() + word.size() || !std::isfinite(fields.back()))
      throw InputError(fmt::format("field {} must be a number, but is {}", fields.size(), excerpt(word)));
    line = trimmed(line.substr(word.size()));
  }
  return fields;
}

// Fields are numbered from 1, as in the format's definition.
std::int64_t swf_field(const std::vector<double>& fields, std::size_t number) {
  const double value = fields[number - 1];
  if (std::abs(value) <= static_cast<double>(longest_span.count()))
    return static_cast<std::int64_t>(std::ceil(value));
  throw InputError(
      fmt::format("field {} must be a number up to {}, but is {}", number, longest_span.count(), value));
}

class SwfReader {
 public:
  void add_line(std::string_view line) {
    if (line.starts_with(';')) {
      const auto colon = line.find(':');
      if (colon == std::string_view::npos || lower_case(trimmed(line.substr(1, colon - 1))) != "maxprocs")
        return;
      const auto value = trimmed(line.substr(colon + 1));
      if (!max_procs_) max_procs_ = parse_digits(value.substr(0, value.find_first_of(" \t")));
    } else if (!line.empty()) {
      add_job(swf_fields(line));
    }
  }

  SwfLog finish(std::optional<std::int64_t> nodes) && {
    if (!fields_per_job_) throw InputError("there is no job's line here; each must end in a line feed");
    if (!nodes && !max_procs_)
      throw InputError("the header has no MaxProcs that is a whole number; give the size as FILE:NODES");
    log_.nodes = nodes ? *nodes : *max_procs_;
    if (log_.nodes < 1 || log_.nodes > most_nodes) {
      throw InputError(fmt::format("a cluster has from 1 to {} nodes, not {}; give the size as FILE:NODES",
                                   most_nodes, log_.nodes));
    }
    const auto too_large =
        std::erase_if(log_.jobs, [&](const LoggedJob& job) { return job.nodes > log_.nodes; });
    if (too_large > 0) log_.skipped["too_large"] = static_cast<std::int64_t>(too_large);
    if (log_.jobs.empty()) throw InputError("the log has no job that can be replayed");

    std::ranges::sort(log_.jobs, {},
                      [](const LoggedJob& job) { return std::pair(job.submitted, job.number); });
    const Seconds first = log_.jobs.front().submitted;
    for (auto& job : log_.jobs) job.submitted -= first;
    return std::move(log_);
  }

 private:
  void add_job(const std::vector<double>& fields) {
    // A log may leave the later fields out throughout. A line that is shorter than the first was cut.
    if (!fields_per_job_) fields_per_job_ = std::max(fields.size(), swf_fields_needed);
    if (fields.size() < *fields_per_job_)
      throw InputError(
          fmt::format("a job has {} fields, and this line only {}", swf_field_count, fields.size()));
    const auto submitted = swf_field(fields, 2);
    const auto run = swf_field(fields, 4);
    const auto nodes = swf_field(fields, fields[7] > 0 ? 8 : 5);
    if (nodes <= 0 || run <= 0 || submitted < 0) {
      ++log_.skipped[nodes <= 0 ? "no_size" : run <= 0 ? "no_run_time" : "no_submit_time"];
      return;
    }
    if (log_.jobs.size() == max_logged_jobs)
      throw InputError(fmt::format("a log may have {} jobs at most", max_logged_jobs));
    const Seconds estimate{fields[8] > 0 ? swf_field(fields, 9) : run};
    const Seconds ran = std::min(Seconds{run}, estimate);
    if (ran > max_logged_run)
      throw InputError(fmt::format("field 4 is a run time of {} s, and the limit is {} years", run,
                                   max_logged_run.count()));
    log_.jobs.push_back({swf_field(fields, 1), Seconds{submitted}, nodes, estimate, ran});
  }

  SwfLog log_;
  std::optional<std::int64_t> max_procs_;
  std::optional<std::size_t> fields_per_job_;
};

}  // namespace

SwfLog read_swf(const std::filesystem::path& path, std::optional<std::int64_t> nodes) {
  // zlib passes a file that is not compressed through as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), &gzclose);
  if (!file)
    throw InputError(
        fmt::format("{}: cannot read it: {}", path.string(), std::generic_category().message(errno)));

  SwfReader reader;
  std::vector<char> buffer(max_swf_line);
  std::int64_t line_number = 0;
  int status = Z_OK;
  try {
    while (gzgets(file.get(), buffer.data(), max_swf_line) != nullptr) {
      ++line_number;
      const std::string_view line(buffer.data());
      gzerror(file.get(), &status);
      if (!line.ends_with('\n') && status != Z_OK) break;
      if (!line.ends_with('\n') && gzeof(file.get()) == 0)
        throw InputError("this is not a line of text, or is over 64 KiB long");
      reader.add_line(trimmed(without_byte_order_mark(line)));
    }
    line_number = 0;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) throw InputError("cannot read it: " + std::generic_category().message(errno));
    if (status != Z_OK) throw InputError("the compressed data is damaged or cut short");
    return std::move(reader).finish(nodes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}{}: {}", path.string(),
                                 line_number > 0 ? fmt::format(":{}", line_number) : "", error.what()));
  }
}

}  // namespace tutti::replay

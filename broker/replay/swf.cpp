#include "broker/replay/swf.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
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

constexpr std::size_t most_logged_jobs = 20'000'000;
constexpr int longest_swf_line = 1 << 16;

// The first nine fields, which are all that a replay needs. The format writes -1 for what is not known.
std::array<std::int64_t, 9> swf_fields(std::string_view line) {
  std::array<std::int64_t, 9> fields{};
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (line.empty()) throw InputError(fmt::format("a job has 18 fields, and this line only {}", index));
    const auto word = line.substr(0, line.find_first_of(" \t"));
    double number = 0;
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), number);
    if (parsed.ec != std::errc{} || parsed.ptr != word.data() + word.size() ||
        !(std::abs(number) <= static_cast<double>(longest_span.count()))) {
      throw InputError(fmt::format("field {} must be a number up to {}, but is {}", index + 1,
                                   longest_span.count(), excerpt(word)));
    }
    fields[index] = static_cast<std::int64_t>(std::ceil(number));
    line = trimmed(line.substr(word.size()));
  }
  return fields;
}

class SwfReader {
 public:
  void add_line(std::string_view line) {
    if (line.starts_with(';')) {
      const auto colon = line.find(':');
      if (colon == std::string_view::npos || lower_case(trimmed(line.substr(1, colon - 1))) != "maxprocs")
        return;
      const auto value = trimmed(line.substr(colon + 1));
      max_procs_ = parse_digits(value.substr(0, value.find_first_of(" \t")));
    } else if (!line.empty()) {
      add_job(swf_fields(line));
    }
  }

  Log finish(std::optional<std::int64_t> nodes) && {
    if (!nodes && !max_procs_) throw InputError("the header has no MaxProcs; give the size as FILE:NODES");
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
  void add_job(const std::array<std::int64_t, 9>& fields) {
    const auto [number, submitted, wait, run, allocated, cpu_time, memory, requested, estimated] = fields;
    const auto nodes = requested > 0 ? requested : allocated;
    if (nodes <= 0 || run <= 0 || submitted < 0) {
      ++log_.skipped[nodes <= 0 ? "no_size" : run <= 0 ? "no_run_time" : "no_submit_time"];
      return;
    }
    if (log_.jobs.size() == most_logged_jobs)
      throw InputError(fmt::format("a log may have {} jobs at most", most_logged_jobs));
    const auto estimate = estimated > 0 ? estimated : run;
    log_.jobs.push_back(
        {number, Seconds{submitted}, nodes, Seconds{estimate}, Seconds{std::min(run, estimate)}});
  }

  Log log_;
  std::optional<std::int64_t> max_procs_;
};

}  // namespace

Log read_swf(const std::filesystem::path& path, std::optional<std::int64_t> nodes) {
  // zlib passes a file that is not compressed through as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), &gzclose);
  if (!file)
    throw InputError(
        fmt::format("{}: cannot read it: {}", path.string(), std::generic_category().message(errno)));

  SwfReader reader;
  std::vector<char> buffer(longest_swf_line);
  std::int64_t line_number = 0;
  int status = Z_OK;
  try {
    while (gzgets(file.get(), buffer.data(), longest_swf_line) != nullptr) {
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

#include "client/replay/swf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::replay {
namespace {

constexpr std::size_t swf_field_count = 18;
constexpr std::size_t swf_fields_needed = 9;

// Fields are numbered from 1, as in the format's definition.
enum class SwfField : std::uint8_t {
  job_number = 1,
  submit_time = 2,
  run_time = 4,
  allocated_processors = 5,
  requested_processors = 8,
  requested_time = 9,
  status = 11,
};

enum class SwfStatus : std::int8_t { piece_continued = 2, last_piece_completed = 3, last_piece_failed = 4 };

std::string_view take_swf_word(std::string_view& line) {
  const auto word = line.substr(0, line.find_first_of(" \t"));
  line = trimmed(line.substr(word.size()));
  return word;
}

std::optional<double> swf_number(std::string_view word) {
  double number = 0;
  const auto parsed = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool whole_word = parsed.ec == std::errc{} && parsed.ptr == word.data() + word.size();
  return whole_word && std::isfinite(number) ? std::optional{number} : std::nullopt;
}

std::vector<double> swf_fields(std::string_view line) {
  std::vector<double> fields;
  while (!line.empty() && !line.starts_with(';') && fields.size() < swf_field_count) {
    const auto word = take_swf_word(line);
    const auto number = swf_number(word);
    if (!number) {
      throw InputError(
          fmt::format("field {} must be a number, but is {}; SWF has numbers with spaces between",
                      fields.size() + 1, excerpt(word)));
    }
    fields.push_back(*number);
  }
  return fields;
}

// The format writes -1 for what is not known.
std::int64_t swf_field(const std::vector<double>& fields, SwfField field) {
  const auto number = static_cast<std::size_t>(field);
  const double value = number <= fields.size() ? fields[number - 1] : -1;
  if (std::abs(value) <= static_cast<double>(longest_span.count()))
    return static_cast<std::int64_t>(std::ceil(value));
  throw InputError(
      fmt::format("field {} must be a number up to {}, but is {}", number, longest_span.count(), value));
}

LoggedJob swf_record(const std::vector<double>& fields) {
  const auto requested = swf_field(fields, SwfField::requested_processors);
  return {.number = swf_field(fields, SwfField::job_number),
          .submitted = Seconds{swf_field(fields, SwfField::submit_time)},
          .nodes = requested > 0 ? requested : swf_field(fields, SwfField::allocated_processors),
          .estimate = Seconds{swf_field(fields, SwfField::requested_time)},
          .run = Seconds{swf_field(fields, SwfField::run_time)}};
}

// A row of column names, or a title.
bool is_swf_heading(std::string_view line) {
  if (line.front() >= '0' && line.front() <= '9') return false;
  std::size_t numbers = 0;
  while (!line.empty()) numbers += swf_number(take_swf_word(line)) ? 1 : 0;
  return numbers < swf_fields_needed - 1;
}

// The columns' names differ from tool to tool, but nearly all of them call the second something like this.
void refuse_reordered_columns(std::string_view heading) {
  std::vector<std::string> names;
  while (!heading.empty()) names.push_back(lower_case(take_swf_word(heading)));
  const auto submit = std::ranges::find_if(names, [](const auto& name) { return name.starts_with("submi"); });
  if (names.size() != swf_field_count || submit == names.end() || submit == names.begin() + 1) return;
  throw InputError(fmt::format("{} is column {}, and SWF has it second; put the columns in SWF's order",
                               excerpt(*submit), submit - names.begin() + 1));
}

}  // namespace

void SwfReader::add_line(std::string_view line) {
  line = trimmed(line);
  if (line.starts_with(';')) {
    add_comment(line.substr(1));
  } else if (!has_jobs() && is_swf_heading(line)) {
    refuse_reordered_columns(line);
  } else {
    add_record(swf_fields(line));
  }
}

void SwfReader::add_comment(std::string_view comment) {
  const auto colon = comment.find(':');
  if (colon == std::string_view::npos) return;
  const auto name = lower_case(trimmed(comment.substr(0, colon)));
  auto value = trimmed(comment.substr(colon + 1));
  if (name == "maxprocs" && !max_procs_) max_procs_ = parse_digits(take_swf_word(value));
  if (name == "maxnodes" && !max_nodes_) max_nodes_ = parse_digits(take_swf_word(value));
}

void SwfReader::add_record(const std::vector<double>& fields) {
  // A log may leave the later fields out throughout. A line that is shorter than the first was cut.
  if (!fields_per_job_) fields_per_job_ = std::max(fields.size(), swf_fields_needed);
  if (fields.size() < *fields_per_job_)
    throw InputError(
        fmt::format("a job has {} fields, and this line only {}", swf_field_count, fields.size()));
  const LoggedJob record = swf_record(fields);
  check_record(record, records_.size() + pieces_.size());

  const auto status = swf_field(fields, SwfField::status);
  const auto is = [&](SwfStatus known) { return status == static_cast<std::int64_t>(known); };
  const auto earlier = pieces_.find(record.number);
  // Some logs give the last piece the status of the whole job. A summary, unlike that, comes before the
  // pieces or after the last.
  const bool awaited = earlier != pieces_.end() && earlier->second.continued;
  if (awaited || is(SwfStatus::piece_continued) || is(SwfStatus::last_piece_completed) ||
      is(SwfStatus::last_piece_failed)) {
    add_piece(record, is(SwfStatus::piece_continued));
  } else {
    records_.push_back(record);
  }
}

void SwfReader::add_piece(const LoggedJob& piece, bool continued) {
  const auto [entry, is_first] = pieces_.try_emplace(piece.number, Pieces{piece});
  entry->second.continued = continued;
  if (is_first) return;
  LoggedJob& job = entry->second.joined;
  if (job.submitted < Seconds{0}) job.submitted = piece.submitted;
  job.nodes = std::max(job.nodes, piece.nodes);
  job.run = std::max(job.run, Seconds{0}) + std::max(piece.run, Seconds{0});
  // A time limit may have applied to each piece by itself, so it must not cut their sum.
  job.estimate = std::max({job.estimate, piece.estimate, job.run});
  check_record(job, 0);
}

WorkloadLog SwfReader::finish(std::optional<std::int64_t> nodes) && {
  if (!has_jobs()) {
    throw InputError(
        "there is no job's line here; a log is SWF or the output of `sacct -P`, with a line feed after each "
        "job");
  }
  if (!nodes && !max_procs_ && !max_nodes_) {
    throw InputError(
        "the header has no MaxProcs or MaxNodes that is a whole number; give the size as FILE:NODES");
  }
  // A job that has a summary beside its pieces is counted once, by the summary.
  for (const LoggedJob& record : records_) pieces_.erase(record.number);
  for (const auto& [number, pieces] : pieces_) records_.push_back(pieces.joined);

  auto log = log_of_records(std::move(records_), nodes.value_or(max_procs_.value_or(max_nodes_.value_or(0))));
  if (!nodes && !max_procs_ && log.skipped.contains("too_large")) {
    log.notes.push_back(
        fmt::format("some jobs have more processors than MaxNodes, {}; if a node has several, give the "
                    "number of processors as FILE:NODES",
                    log.nodes));
  }
  return log;
}

}  // namespace tutti::replay

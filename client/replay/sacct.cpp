#include "client/replay/sacct.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/formats/quantities.hpp"
#include "core/formats/timestamps.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::replay {
namespace {

bool is_sacct_word(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, lower_case(text)) > 0;
}

// Without -P, sacct underlines the names, and cuts long values short.
bool is_sacct_underline(std::string_view line) {
  return line.find("- -") != std::string_view::npos && line.find_first_not_of("- ") == std::string_view::npos;
}

// As `sacct --noheader` starts.
bool is_sacct_job(std::string_view line) {
  return line.front() >= '0' && line.front() <= '9' && line.find('|') < line.find(' ');
}

// A member of an array, 12_3, and a component of a heterogeneous job, 12+1, have the number 12.
std::int64_t sacct_job_number(std::string_view text) {
  if (const auto number = parse_digits(text.substr(0, text.find_first_of("_+")))) return *number;
  throw InputError(excerpt(text) + " is not a job's id");
}

// sacct shortens 1536 to 1.50K, and gives a waiting job's size as a range, such as 2-4.
std::int64_t sacct_count(std::string_view text) {
  double count = -1;
  const auto least = text.substr(0, text.find('-'));
  const auto parsed = std::from_chars(least.data(), least.data() + least.size(), count);
  const auto unit = lower_case(least.substr(static_cast<std::size_t>(parsed.ptr - least.data())));
  count *= unit.empty() ? 1 : unit == "k" ? 0x1p10 : unit == "m" ? 0x1p20 : NAN;
  if (count >= 0 && count < 0x1p32) return std::llround(count);
  throw InputError(excerpt(text) + " is not a count");
}

Seconds sacct_time(std::string_view text) { return parse_logged_time(text).time_since_epoch(); }
Seconds sacct_elapsed(std::string_view text) { return parse_duration(text, BareNumber::seconds); }
Seconds sacct_limit(std::string_view text) { return parse_duration(text, BareNumber::minutes); }

bool is_unfinished_sacct_state(std::string_view text) {
  return is_sacct_word(text, {"pending", "running", "suspended"});
}

}  // namespace

bool starts_sacct_output(std::string_view line) {
  if (line.starts_with(';')) return false;
  return SacctColumns(line).are_known() || is_sacct_underline(line) || is_sacct_job(line);
}

SacctReader::SacctReader(std::string_view header) : columns_(header) {
  if (is_sacct_underline(header))
    throw InputError(fmt::format("this looks like sacct's output without -P; {}", sacct_remedy));
  if (header.find('\r') != std::string_view::npos)
    throw InputError("lines end in a carriage return alone; save the file with line feeds");
  id_ = columns_.require({"JobID", "JobIDRaw"});
  submit_ = columns_.require({"Submit"});
  size_ = columns_.require({"NNodes", "AllocNodes", "ReqNodes", "NCPUS", "AllocCPUS", "ReqCPUS"});
  raw_id_ = columns_.find({"JobIDRaw"});
  start_ = columns_.find({"Start"});
  end_ = columns_.find({"End"});
  const std::initializer_list<std::string_view> elapsed{"Elapsed", "ElapsedRaw"};
  elapsed_ = start_ && end_ ? columns_.find(elapsed) : columns_.require(elapsed);
  limit_ = columns_.find({"Timelimit", "TimelimitRaw"});
  state_ = columns_.find({"State"});
}

// Returns nothing if the log lacks the column, or if sacct has no value for it.
template <class Parser>
auto SacctReader::read(Fields fields, Column column, Parser parse) const {
  using Result = std::optional<decltype(parse(""))>;
  if (!column) return Result{};
  const auto text = columns_.cell(fields, *column);
  if (is_sacct_word(text, {"", "unknown", "none", "invalid", "unlimited", "partition_limit"}))
    return Result{};
  try {
    return Result{parse(text)};
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", column->name, error.what()));
  }
}

// A job that has not ended has none yet, whatever has elapsed.
std::optional<Seconds> SacctReader::run_time(Fields fields) const {
  const auto end = read(fields, end_, sacct_time);
  if ((end_ && !end) || read(fields, state_, is_unfinished_sacct_state).value_or(false)) return std::nullopt;
  if (elapsed_) return read(fields, elapsed_, sacct_elapsed);
  const auto start = read(fields, start_, sacct_time);
  return start && end ? std::optional{*end - *start} : std::nullopt;
}

std::optional<Seconds> SacctReader::start_time(Fields fields, Seconds run) const {
  if (start_) return read(fields, start_, sacct_time);
  const auto end = read(fields, end_, sacct_time);
  return end ? std::optional{*end - run} : std::nullopt;
}

void SacctReader::add_line(std::string_view line) {
  const auto fields = columns_.fields_of(line);
  if (std::ranges::all_of(fields, &std::string_view::empty)) return;
  const auto id = columns_.cell(fields, id_);
  const bool is_step = id.find('.') != std::string_view::npos;
  const bool is_header = lower_case(id).starts_with("job");
  if (is_step || is_header) return;

  const LoggedJob record{.number = read(fields, raw_id_.value_or(id_), sacct_job_number).value_or(0),
                         .submitted = read(fields, submit_, sacct_time).value_or(unknown_seconds),
                         .nodes = read(fields, size_, sacct_count).value_or(0),
                         .estimate = read(fields, limit_, sacct_limit).value_or(unknown_seconds),
                         .run = run_time(fields).value_or(unknown_seconds)};
  check_record(record, records_.size());
  // The outputs for two periods both list a job that spans them, and the later one knows more.
  const auto [place, is_new] =
      places_.try_emplace(fmt::format("{} {}", id, record.submitted.count()), records_.size());
  if (is_new) {
    records_.emplace_back();
    starts_.emplace_back();
  }
  records_[place->second] = record;
  starts_[place->second] = start_time(fields, record.run);
}

std::int64_t SacctReader::most_nodes_in_use() const {
  if (!start_ && !end_) {
    throw InputError(
        "without a column Start or End, the log does not show the cluster's size; give it as FILE:NODES");
  }
  std::vector<std::pair<Seconds, std::int64_t>> changes;
  for (std::size_t index = 0; index < records_.size(); ++index) {
    const auto& start = starts_[index];
    const LoggedJob& job = records_[index];
    if (!start || job.run <= Seconds{0}) continue;
    changes.emplace_back(*start, job.nodes);
    changes.emplace_back(*start + job.run, -job.nodes);
  }
  // At one time, ends sort before starts.
  std::ranges::sort(changes);
  std::int64_t most = 1;
  for (std::int64_t in_use = 0; const auto& [time, change] : changes) {
    in_use += change;
    most = std::max(most, in_use);
  }
  return most;
}

WorkloadLog SacctReader::finish(std::optional<std::int64_t> nodes) && {
  const auto size = nodes ? *nodes : most_nodes_in_use();
  auto log = log_of_records(std::move(records_), size);
  if (size_.name.ends_with("CPUS"))
    log.notes.emplace_back("it has no column NNodes, so each CPU counts as a node");
  if (!nodes) {
    log.notes.push_back(fmt::format(
        "the cluster is taken to have {} nodes, the most in use at once; give its real size as FILE:NODES",
        size));
  }
  return log;
}

}  // namespace tutti::replay

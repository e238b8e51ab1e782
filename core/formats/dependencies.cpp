#include "core/formats/dependencies.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "core/formats/value_readers.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {

std::vector<Dependency> parse_dependencies_or_none(std::string_view text) {
  return lower_case(trimmed(text)) == "none" ? std::vector<Dependency>{} : parse_dependencies(text);
}

std::pair<JobId, bool> parse_job_or_array(std::string_view text) {
  const bool whole_array = trimmed(text).ends_with("[]");
  const auto id = parse_digits(trimmed(text).substr(0, trimmed(text).size() - (whole_array ? 2 : 0)));
  if (!id)
    throw InputError(
        fmt::format("{} is not a job's id, such as 41, or an array's, such as 41[]", excerpt(text)));
  return {JobId{*id}, whole_array};
}

std::vector<Dependency> parse_dependencies(std::string_view text) {
  if (text.find('?') != std::string_view::npos)
    throw InputError("a job waits for all of its dependencies, not for any one; write ',' for '?'");
  std::vector<Dependency> dependencies;
  for (const auto term : split(text, ',')) {
    const auto fields = split(term, ':');
    if (fields.size() < 2) throw InputError("write it like afterok:41 or afterany:41");
    // The other kinds of Slurm are not misspellings of these, and mean something else. Torque's kinds for
    // arrays end in "array".
    std::string word = lower_case(trimmed(fields[0]));
    if (word.ends_with("array")) word.resize(word.size() - std::string_view("array").size());
    const auto kind = from_word<Dependency::Kind>(word);
    if (!kind)
      throw InputError(fmt::format("{} is not a kind that Tutti has; those are {}", excerpt(fields[0]),
                                   fmt::join(words(Dependency::Kind{}), ", ")));
    for (const auto field : std::span{fields}.subspan(1)) {
      const auto [id, whole_array] = parse_job_or_array(field);
      dependencies.push_back({*kind, id, whole_array});
    }
  }
  return dependencies;
}

}  // namespace tutti

#include "core/formats/dependencies.hpp"

#include <fmt/format.h>

#include <span>

#include "core/formats/value_readers.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {

std::vector<Dependency> parse_dependencies(std::string_view text) {
  if (text.find('?') != std::string_view::npos)
    throw InputError("a job waits for all of its dependencies, not for any one; write ',' for '?'");
  std::vector<Dependency> dependencies;
  for (const auto term : split(text, ',')) {
    const auto fields = split(term, ':');
    if (fields.size() < 2) throw InputError("write it like afterok:41 or afterany:41");
    // The other kinds of Slurm are not misspellings of these two, and mean something else.
    const auto kind = from_word<Dependency::Kind>(lower_case(trimmed(fields[0])));
    if (!kind)
      throw InputError(
          fmt::format("{} is not a kind that Tutti has; those are afterok and afterany", excerpt(fields[0])));
    for (const auto field : std::span{fields}.subspan(1)) {
      const auto id = parse_digits(trimmed(field));
      if (!id) throw InputError(fmt::format("{} is not a job's id", excerpt(field)));
      dependencies.push_back({.kind = *kind, .job = JobId{*id}});
    }
  }
  return dependencies;
}

}  // namespace tutti

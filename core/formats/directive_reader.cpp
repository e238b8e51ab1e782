#include "core/formats/directive_reader.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "core/formats/dependencies.hpp"
#include "core/formats/value_readers.hpp"

namespace tutti {

DirectiveReader::DirectiveReader(std::string_view origin, const Submitter& submitter,
                                 std::vector<std::string>& notes)
    : origin_(origin), submitter_(submitter), notes_(notes) {
  job_.name = std::filesystem::path(origin).filename();
}

void DirectiveReader::add_dependencies(const Value& option) {
  try {
    std::ranges::copy(parse_dependencies(option.text), std::back_inserter(job_.dependencies));
  } catch (const InputError& error) {
    option.fail(option.key + ": " + error.what() + " (ids are those that `tutti jobs` shows)");
  }
}

JobSpec DirectiveReader::finish() {
  job_.parts.push_back(std::move(part_));
  return std::move(job_);
}

std::string literal_output_pattern(std::string_view text) {
  return boost::replace_all_copy(std::string(text), "%", "%%");
}

}  // namespace tutti

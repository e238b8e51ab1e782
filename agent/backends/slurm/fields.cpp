#include "agent/backends/slurm/fields.hpp"

#include <algorithm>

#include "core/model/text.hpp"

namespace tutti::agent {

std::string_view SlurmRecord::operator[](std::string_view key) const {
  for (auto at = line_.find(key); at != std::string_view::npos; at = line_.find(key, at + 1)) {
    const std::string_view rest = line_.substr(at + key.size());
    if ((at == 0 || line_[at - 1] == ' ') && rest.starts_with('='))
      return unless_unset(rest.substr(0, rest.find(' ')).substr(1));
  }
  return {};
}

std::optional<std::int64_t> SlurmRecord::number(std::string_view key) const {
  return leading_number((*this)[key]);
}

std::vector<std::string> SlurmRecord::list(std::string_view key) const { return comma_list((*this)[key]); }

std::vector<SlurmRecord> slurm_records(std::string_view listing, std::string_view first_key) {
  std::vector<SlurmRecord> records;
  for (const std::string_view line : split(listing, '\n')) {
    if (line.starts_with(first_key) && line.substr(first_key.size()).starts_with('='))
      records.emplace_back(line);
  }
  return records;
}

std::string_view unless_unset(std::string_view field) {
  return field == "(null)" || field == "N/A" ? std::string_view() : field;
}

std::optional<std::int64_t> leading_number(std::string_view field) {
  return parse_digits(field.substr(0, field.find_first_not_of("0123456789")));
}

Time slurm_epoch(std::string_view field, Time otherwise) {
  const auto seconds = parse_digits(field);
  return seconds ? std::min(Time{Seconds{*seconds}}, never) : otherwise;
}

std::vector<std::string> comma_list(std::string_view field) {
  const std::vector<std::string_view> words = split(field, ',');
  return {words.begin(), words.end()};
}

bool lists(const std::vector<std::string>& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace tutti::agent

// Helpers for reading the records and fields that Slurm's commands print.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::agent {

// One line of `scontrol --oneliner show`, made of KEY=VALUE pairs. The text must outlive the record.
class SlurmRecord {
 public:
  explicit SlurmRecord(std::string_view line) : line_(line) {}

  // The key's value up to the next space, or empty if it is absent or unset. The first occurrence counts,
  // because free text that could imitate a key, such as a node's Reason, comes later in the line.
  std::string_view operator[](std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view key) const;

 private:
  std::string_view line_;
};

// The lines that begin with that key.
std::vector<SlurmRecord> slurm_records(std::string_view listing, std::string_view first_key);

// The field, or empty for "(null)" and "N/A".
std::string_view unless_unset(std::string_view field);
// The number that the field starts with, such as 30 in "30 sec".
std::optional<std::int64_t> leading_number(std::string_view field);
// Reads a time in epoch seconds.
Time slurm_epoch(std::string_view field, Time otherwise);
std::vector<std::string> comma_list(std::string_view field);
bool lists(const std::vector<std::string>& words, std::string_view word);

}  // namespace tutti::agent

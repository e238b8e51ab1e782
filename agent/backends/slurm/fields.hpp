// The pieces that Slurm's listings are made of.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/time.hpp"

namespace tutti::agent {

// One line of `scontrol --oneliner show`. It views the text.
class SlurmRecord {
 public:
  explicit SlurmRecord(std::string_view line) : line_(line) {}

  // The first such value, up to a space: free text, such as a node's Reason, comes later in the line. Empty
  // if it is absent or unset.
  std::string_view operator[](std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view key) const;

 private:
  std::string_view line_;
};

// The lines that begin with that key.
std::vector<SlurmRecord> slurm_records(std::string_view listing, std::string_view first_key);

// Empty for Slurm's several ways to say "none".
std::string_view unless_unset(std::string_view field);
// Of the digits that it starts with.
std::optional<std::int64_t> leading_number(std::string_view field);
// From epoch seconds.
Time slurm_epoch(std::string_view field, Time otherwise);
std::vector<std::string> comma_list(std::string_view field);
bool lists(const std::vector<std::string>& words, std::string_view word);

}  // namespace tutti::agent

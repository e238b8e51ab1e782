// The results of the checks that `tutti doctor` and `tutti-agent --doctor` make, and how they are printed.
#pragma once

#include <span>
#include <string>

#include "core/command/command.hpp"
#include "core/model/fields.hpp"

namespace tutti {

struct Diagnosis {
  enum class Status { ok, warning, failed };

  std::string check;
  Status status = Status::ok;
  std::string detail;
  std::string remedy;
};
constexpr auto words(Diagnosis::Status) { return word_list("ok", "warning", "failed"); }

// Returns ExitStatus::refused if any check failed.
ExitStatus print_diagnoses(std::span<const Diagnosis> diagnoses, bool json);

}  // namespace tutti

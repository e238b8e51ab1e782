// Checks a site before its first job. It can run beside the site's agent.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/daemon/config.hpp"

namespace tutti::agent {

struct Diagnosis {
  enum class Status { ok, warning, failed };

  std::string check;
  Status status = Status::ok;
  std::string detail;
  std::string remedy;
};
constexpr auto words(Diagnosis::Status) { return word_list("ok", "warning", "failed"); }

// On Slurm and Flux it runs one short job, as the first mapped account.
std::vector<Diagnosis> examine_site(const Config& config);

bool is_healthy(std::span<const Diagnosis> diagnoses);
std::string diagnoses_text(std::span<const Diagnosis> diagnoses);
std::string diagnoses_json(std::span<const Diagnosis> diagnoses);

}  // namespace tutti::agent

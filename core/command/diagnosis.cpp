#include "core/command/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/command/json_output.hpp"
#include "core/formats/json.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

std::string diagnoses_text(std::span<const Diagnosis> diagnoses) {
  std::string text;
  for (const Diagnosis& found : diagnoses) {
    text += fmt::format("{:<8} {:<16} {}\n", to_word(found.status), found.check, printable(found.detail));
    if (!found.remedy.empty()) text += fmt::format("{:<25} remedy: {}\n", "", printable(found.remedy));
  }
  return text;
}

std::string diagnoses_json(std::span<const Diagnosis> diagnoses) {
  std::string json = "[";
  for (const Diagnosis& found : diagnoses) {
    json += fmt::format(R"({}{{"check":"{}","status":"{}","detail":{},"remedy":{}}})",
                        json.size() > 1 ? "," : "", found.check, to_word(found.status),
                        json_string(found.detail), found.remedy.empty() ? "null" : json_string(found.remedy));
  }
  return json + "]\n";
}

}  // namespace

ExitStatus print_diagnoses(std::span<const Diagnosis> diagnoses, bool json) {
  json ? print_json_text(diagnoses_json(diagnoses)) : fmt::print("{}", diagnoses_text(diagnoses));
  const bool healthy = std::ranges::count(diagnoses, Diagnosis::Status::failed, &Diagnosis::status) == 0;
  return healthy ? ExitStatus::done : ExitStatus::refused;
}

}  // namespace tutti

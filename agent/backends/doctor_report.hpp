// Collects the results of `tutti doctor`'s checks of a site, in the order in which they are shown.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/command/diagnosis.hpp"

namespace tutti::agent {

struct DoctorReport {
  std::vector<Diagnosis> diagnoses;

  void add(std::string check, Diagnosis::Status status, std::string detail, std::string remedy = "") {
    diagnoses.push_back({std::move(check), status, std::move(detail), std::move(remedy)});
  }

  // Runs a check that returns its detail if it passes and throws if it fails. Returns whether it passed.
  bool attempt(const std::string& check, const std::string& remedy,
               const std::function<std::string()>& action) {
    try {
      add(check, Diagnosis::Status::ok, action());
      return true;
    } catch (const std::runtime_error& error) {
      add(check, Diagnosis::Status::failed, error.what(), remedy);
      return false;
    }
  }
};

}  // namespace tutti::agent

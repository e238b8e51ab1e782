// Applies the rules of `flux batch --env` to the variables that a part is given.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/model/launch.hpp"

namespace tutti {

// Flux starts from the submitter's whole environment. Here the rules start from none, so a variable is sent
// only if a rule names it. Each function throws InputError.
class FluxEnvironment {
 public:
  FluxEnvironment(Variables& variables, const Variables& submitters)
      : variables_(variables), submitters_(submitters) {}

  // "NAME=VALUE", where the value may use $OTHER; "PATTERN" to copy the submitter's; "-PATTERN" to remove.
  void apply(const std::string& rule);
  void remove(const std::string& pattern);

 private:
  void copy(const std::string& pattern);
  void check_pattern(std::string_view pattern);
  std::string expanded(std::string_view text);
  std::string take_variable(std::string_view& text) const;

  Variables& variables_;
  const Variables& submitters_;
  std::size_t patterns_ = 0;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace tutti

// Reads a script for a test, and gives short names to what comes of it.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "core/formats/script.hpp"
#include "tests/support/input_error.hpp"

namespace tutti::test {

// As in "node!=2(core=4 gpu=1)", where '!' marks what is taken whole.
inline std::string shape_of(const std::vector<Resource>& resources) {
  std::vector<std::string> shapes;
  shapes.reserve(resources.size());
  for (const auto& resource : resources) {
    shapes.push_back(fmt::format("{}{}={}{}", resource.type, resource.exclusive ? "!" : "",
                                 resource.count.min,
                                 resource.with.empty() ? "" : "(" + shape_of(resource.with) + ")"));
  }
  return fmt::format("{}", fmt::join(shapes, " "));
}

// As in "or(a and(b c))".
inline std::string formula_of(const Constraint& constraint) {
  if (constraint.op == Constraint::Op::all && constraint.terms.size() == 1)
    return formula_of(constraint.terms[0]);
  if (constraint.op == Constraint::Op::properties)
    return fmt::format("{}", fmt::join(constraint.values, ","));
  auto operands = constraint.values;
  for (const auto& term : constraint.terms) operands.push_back(formula_of(term));
  return fmt::format("{}({})", to_word(constraint.op), fmt::join(operands, " "));
}

inline const Variables submitters_environment{
    {"TUTTI_TEST_FLUX_A", "1"}, {"TUTTI_TEST_FLUX_B", "2"}, {"TUTTI_TEST_PBS", "mine"}};

struct ReadScript {
  explicit ReadScript(const std::string& text, Instant now = {})
      : job(read_script(text, "run.sh", {now, submitters_environment}, notes)) {}

  [[nodiscard]] const PartSpec& part() const { return job.parts.at(0); }
  [[nodiscard]] const Launch& launch() const { return part().launch; }
  [[nodiscard]] std::string shape() const { return shape_of(part().request.resources); }
  [[nodiscard]] std::string formula() const { return formula_of(part().request.constraint); }

  std::vector<std::string> notes;
  JobSpec job;
};

inline std::string script_error(const std::string& text) {
  return input_error_of([&] { return ReadScript(text); });
}

}  // namespace tutti::test

// What the readers of Flux's and PBS's directives have in common: the job of one part that they fill in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/directive_options.hpp"
#include "core/formats/quantities.hpp"
#include "core/formats/submitter.hpp"
#include "core/model/job.hpp"

namespace tutti {

class DirectiveReader {
 public:
  DirectiveReader(std::string_view origin, const Submitter& submitter, std::vector<std::string>& notes);

 protected:
  static constexpr std::string_view environment_is_not_sent =
      "your environment is not sent; name the variables to send";

  void add_dependencies(const Value& option);
  JobSpec finish();

  std::string_view origin_;
  const Submitter& submitter_;
  OptionNotes notes_;
  JobSpec job_;
  PartSpec part_{.name = "main"};
};

// The pattern for Launch::output that stands for just this text.
std::string literal_output_pattern(std::string_view text);

}  // namespace tutti

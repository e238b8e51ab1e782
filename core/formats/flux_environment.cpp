#include "core/formats/flux_environment.hpp"

#include <fmt/core.h>

#include <fnmatch.h>

#include "core/formats/job_size.hpp"
#include "core/formats/shell_commands.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti {

void FluxEnvironment::apply(const std::string& rule) {
  if (rule.starts_with('-')) return remove(rule.substr(1));
  if (rule.starts_with('^')) throw InputError("a file of rules is not read; give each rule its own --env");
  const auto equals = rule.find('=');
  if (equals == std::string::npos) return copy(rule);
  if (equals == 0) throw InputError("the variable has no name; write NAME=VALUE");
  if (rule.find("{{", equals) != std::string::npos)
    throw InputError("a {{template}} in a variable is not filled in; set the variable in the script");
  auto value = expanded(std::string_view(rule).substr(equals + 1));
  variables_[rule.substr(0, equals)] = std::move(value);
}

void FluxEnvironment::remove(const std::string& pattern) {
  if (variables_.empty()) return;
  check_pattern(pattern);
  std::erase_if(variables_, [&](const auto& variable) {
    return fnmatch(pattern.c_str(), variable.first.c_str(), 0) == 0;
  });
}

void FluxEnvironment::copy(const std::string& pattern) {
  check_pattern(pattern);
  for (const auto& [name, value] : submitters_) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) variables_.emplace(name, value);
  }
}

// Every pattern is tried on every variable, so both their number and their length are limited.
void FluxEnvironment::check_pattern(std::string_view pattern) {
  constexpr std::size_t most = 256;
  if (pattern.starts_with('/'))
    throw InputError("a regular expression is not read; write a pattern such as OMP_*");
  if (++patterns_ > most || pattern.size() > most)
    throw InputError(fmt::format("a script may have {0} patterns of {0} bytes; write NAME=VALUE", most));
}

std::string FluxEnvironment::expanded(std::string_view text) {
  std::string value;
  for (auto dollar = text.find('$'); dollar != std::string_view::npos; dollar = text.find('$')) {
    value += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    const auto inserted = take_variable(text);
    expanded_bytes_ += inserted.size();
    if (expanded_bytes_ > max_job_bytes) throw InputError("the variables come to over 4 MiB; shorten them");
    value += inserted;
  }
  return value.append(text);
}

// Removes "NAME", "{NAME}" or a second '$' from the front of the text, and returns what it stands for.
std::string FluxEnvironment::take_variable(std::string_view& text) const {
  if (text.starts_with('$')) {
    text.remove_prefix(1);
    return "$";
  }
  const bool braced = text.starts_with('{');
  const std::string name(leading_variable_name(text.substr(braced ? 1 : 0)));
  if (name.empty() || (braced && !text.substr(name.size() + 1).starts_with('}')))
    throw InputError("write a variable as $NAME or ${NAME}, and a dollar sign as $$");
  text.remove_prefix(name.size() + (braced ? 2 : 0));
  if (const auto set = variables_.find(name); set != variables_.end()) return set->second;
  if (const auto set = submitters_.find(name); set != submitters_.end()) return set->second;
  throw InputError(fmt::format("the variable {} is not set; set it before you submit", excerpt(name)));
}

}  // namespace tutti

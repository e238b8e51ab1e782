#include "agent/backends/slurm/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

constexpr std::string_view partial_suffix = "-cores";

}  // namespace

std::string reservation_name(const std::string& tag, const ReservationName& name) {
  return native_name(tag, name.id).append(name.partial ? partial_suffix : "");
}

std::optional<ReservationName> parse_reservation_name(const std::string& tag, std::string_view name) {
  const bool partial = name.ends_with(partial_suffix);
  const auto id = parse_native_name(tag, name.substr(0, name.size() - (partial ? partial_suffix.size() : 0)));
  return id ? std::optional{ReservationName{*id, partial}} : std::nullopt;
}

bool is_made_by_tutti(std::string_view name) {
  const std::vector<std::string_view> fields = split(name, '-');
  return fields.size() > 1 && parse_reservation_name(std::string(fields[1]), name);
}

void SlurmSpelling::learn(std::string_view names) {
  for (const std::string_view entry : split(names, ',')) {
    for (const std::string_view name : split(entry.substr(0, entry.find('(')), ':')) {
      if (const std::string lower = lower_case(name); lower != name) by_lower_case_.emplace(lower, name);
    }
  }
}

std::string SlurmSpelling::operator()(std::string_view names) const {
  std::vector<std::string_view> fields = split(names, ':');
  for (std::string_view& field : fields) {
    if (const auto known = by_lower_case_.find(field); known != by_lower_case_.end()) field = known->second;
  }
  return fmt::to_string(fmt::join(fields, ":"));
}

std::string SlurmSpelling::list(const Amounts& amounts) const {
  std::string text;
  for (const auto& [name, amount] : amounts)
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", (*this)(name), amount);
  return text;
}

}  // namespace tutti::agent

#include "agent/backends/part_id.hpp"

#include <fmt/core.h>

#include <vector>

#include "core/model/text.hpp"

namespace tutti::agent {

std::string label_of(const PartId& id) {
  return fmt::format("{}-{}-{}", format_as(id.key.job), format_as(id.key.attempt), id.part);
}

std::optional<PartId> parse_part_id(std::string_view text) {
  const std::vector<std::string_view> pieces = split(text, '-');
  if (pieces.size() != 3) return {};
  const auto job = parse_digits(pieces[0]);
  const auto attempt = parse_digits(pieces[1]);
  const auto part = parse_digits(pieces[2]);
  if (!job || !attempt || !part) return {};
  return PartId{{JobId{*job}, Attempt{*attempt}}, static_cast<std::size_t>(*part)};
}

}  // namespace tutti::agent

// Names one part of one booking on this cluster.
#pragma once

#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/ids.hpp"

namespace tutti::agent {

struct PartId {
  BookingKey key;
  std::size_t part = 0;  // the index in the booking's parts

  auto operator<=>(const PartId&) const = default;
};

// The id as "JOB-ATTEMPT-INDEX", such as "42-1-0", and back.
std::string label_of(const PartId& id);
std::optional<PartId> parse_part_id(std::string_view text);

}  // namespace tutti::agent

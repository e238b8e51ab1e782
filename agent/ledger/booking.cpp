#include "agent/ledger/booking.hpp"

#include <algorithm>

namespace tutti {

std::optional<std::size_t> Booking::index_of(const std::string& name) const {
  const auto found = std::ranges::find(contract->parts, name, &ContractPart::name);
  if (found == contract->parts.end()) return std::nullopt;
  return found - contract->parts.begin();
}

bool Booking::has_begun() const {
  return std::ranges::any_of(parts, [](const PartRecord& part) { return part.cue.has_value(); });
}

bool Booking::is_over() const { return std::ranges::all_of(parts, &PartRecord::ended); }

Time Booking::cut_off_of(std::size_t part) const {
  const auto [start, end] = contract->parts[part].interval;
  return std::min(start + patience, end);
}

}  // namespace tutti

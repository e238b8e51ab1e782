#include "agent/ledger/booking.hpp"

#include <algorithm>

namespace tutti::agent {

std::optional<std::size_t> Booking::index_of(const std::string& name) const {
  const auto found = std::ranges::find(spec->parts, name, &BookedPart::name);
  if (found == spec->parts.end()) return std::nullopt;
  return found - spec->parts.begin();
}

bool Booking::has_begun() const {
  return std::ranges::any_of(parts, [](const PartRecord& part) { return part.start_signal.has_value(); });
}

bool Booking::is_over() const { return std::ranges::all_of(parts, &PartRecord::ended); }

Time Booking::cut_off_of(std::size_t part) const {
  const auto [start, end] = spec->parts[part].interval;
  return std::min(start + go_timeout, end);
}

}  // namespace tutti::agent

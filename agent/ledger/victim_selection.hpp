#pragma once

#include <optional>
#include <span>
#include <vector>

#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::agent {

// Which of the candidates must go for vetted demands to fit at `start`, if any choice will do. It takes the
// lowest priorities, then the fewest, then the first listed; none of those that it returns could be spared.
std::optional<std::vector<BookingKey>> choose_evictions(BookingCalendar& diary, const ProbeHandler& desk,
                                                        std::span<const Demand> demands, Time start,
                                                        std::span<const peer::VictimCandidate> candidates,
                                                        const std::vector<Size>& bank_surpluses = {});

}  // namespace tutti::agent

// Chooses the bookings that must make way for a job: running jobs to preempt, or reservations to displace.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "agent/ledger/booking_calendar.hpp"
#include "agent/ledger/probe_handler.hpp"
#include "core/protocol/planning.hpp"

namespace tutti::agent {

// Returns the candidates that must go for the demands to fit at `start`, or nothing if no choice is enough.
// The demands must have passed the feasibility check. The search is greedy: it prefers the lowest priorities,
// then the fewest victims, then the candidates that are listed first. Every victim that it returns is needed,
// in that the demands would not fit if that one stayed. No bank loses more than its entry in
// `bank_surpluses`. The calendar is left as it was.
//
// Throws BudgetExhausted if the budget runs out before it has victims whose resources the demands would use.
// If it runs out later, some of the victims may not be needed.
std::optional<std::vector<BookingKey>> choose_victims(BookingCalendar& calendar, const ProbeHandler& probes,
                                                      std::span<const Demand> demands, Time start,
                                                      std::span<const peer::VictimCandidate> candidates,
                                                      const std::vector<Size>& bank_surpluses = {});

}  // namespace tutti::agent

// Fits a job's demands to a site: works out what a script's tasks take there, and which parts can leave the
// rest of their nodes to other jobs.
#pragma once

#include <optional>
#include <vector>

#include "agent/ledger/booking_calendar.hpp"
#include "core/match/shortfall.hpp"

namespace tutti::agent {

// The demands must have their partitions. One that was fitted before stays as it is. Returns what the site
// lacks, if the matcher could not tell that from the fitted demands.
std::optional<Shortfall> fit_to_site(const BookingCalendar& calendar, const LedgerSettings& settings,
                                     std::vector<Demand>& demands);

}  // namespace tutti::agent

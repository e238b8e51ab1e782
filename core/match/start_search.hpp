// Searches through time. Resources come free only when an entry ends, so only those starts are tried, and of
// them only the ones that the calendar's running totals leave room for.
#pragma once

#include <cstddef>
#include <optional>

#include "core/match/calendar.hpp"
#include "core/match/demand_set.hpp"
#include "core/model/window.hpp"

namespace tutti::match {

// Matcher describes each of these.
std::optional<Time> earliest_start(const Calendar& calendar, const DemandSet& set, Time from);
WindowPage find_windows(const Calendar& calendar, const DemandSet& set, Seconds duration, Interval range,
                        std::size_t limit, Time last_start);

}  // namespace tutti::match

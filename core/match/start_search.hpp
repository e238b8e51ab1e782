// Searches through time for the starts at which demands fit. Resources come free only when a calendar entry
// ends, so only those starts are tried, and only if the calendar's running totals leave room then.
#pragma once

#include <cstddef>
#include <optional>

#include "core/match/calendar.hpp"
#include "core/match/demand_set.hpp"
#include "core/model/window.hpp"

namespace tutti::match {

// These implement Matcher::match_earliest and Matcher::windows, which describe them.
std::optional<Time> earliest_start(const Calendar& calendar, const DemandSet& set, Time from);
WindowPage find_windows(const Calendar& calendar, const DemandSet& set, Seconds duration, Interval range,
                        std::size_t limit, Time last_start);

}  // namespace tutti::match

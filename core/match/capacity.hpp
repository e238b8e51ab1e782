// How much is free as time goes on, for a broker that splits a part or screens its queue.
#pragma once

#include <cstddef>

#include "core/match/calendar.hpp"
#include "core/match/demand_set.hpp"
#include "core/model/window.hpp"

namespace tutti::match {

// Matcher describes each of these.
CapacityPage find_capacity(const Calendar& calendar, const DemandSet& set, Time from, std::size_t limit);
Vacancy find_vacancy(const Calendar& calendar, Time from);

}  // namespace tutti::match

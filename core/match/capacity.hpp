// Reports how much of a cluster is free as time goes on. The broker uses this to divide a split part, and to
// skip pending jobs that cannot fit.
#pragma once

#include <cstddef>

#include "core/match/calendar.hpp"
#include "core/match/demand_set.hpp"
#include "core/model/window.hpp"

namespace tutti::match {

// These implement Matcher::capacity and Matcher::vacancy, which describe them.
CapacityPage find_capacity(const Calendar& calendar, const DemandSet& set, Time from, std::size_t limit);
Vacancy find_vacancy(const Calendar& calendar, Time from);

}  // namespace tutti::match

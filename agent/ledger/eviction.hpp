#pragma once

#include <optional>
#include <span>
#include <vector>

#include "agent/ledger/desk.hpp"
#include "agent/ledger/diary.hpp"
#include "core/protocol/planning.hpp"

namespace tutti {

// Which of the candidates must go for vetted demands to fit at `start`, if any choice will do. It takes the
// lowest priorities, then the fewest, then the first listed; none of those that it returns could be spared.
std::optional<std::vector<BookingKey>> choose_evictions(BookingCalendar& diary, const ProbeHandler& desk,
                                                        std::span<const Demand> demands, Time start,
                                                        std::span<const peer::Evictable> candidates,
                                                        const std::vector<Size>& purses = {});

}  // namespace tutti

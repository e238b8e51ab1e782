#include "broker/jobs/reason.hpp"

#include <algorithm>

namespace tutti::broker {

Reason reason_from(std::vector<Blocker> blockers) {
  constexpr std::size_t most_named = 3;
  if (blockers.empty()) return {ReasonCode::resources, "the search for a place on its clusters found none"};
  Reason reason{blockers.front().code};
  for (std::size_t index = 0; index < std::min(blockers.size(), most_named); ++index) {
    reason.text += (index == 0 ? "" : "; ") + blockers[index].detail;
  }
  reason.blockers = std::move(blockers);
  return reason;
}

}  // namespace tutti::broker

// Draws the waiting times of a replay, for `tutti replay --svg`.
#pragma once

#include <string>

#include "client/replay/replay.hpp"

namespace tutti::replay {

// Plots the share of local jobs, and of cross-cluster jobs, that had started within each waiting time.
std::string waits_as_svg(const ReplayResult& result);

}  // namespace tutti::replay

// When could a job run, and what would a smaller one gain? Asking books nothing.
#pragma once

#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

void find_windows(World& world, const ReplyTo& to, client::FindWindows request);

}  // namespace tutti::broker

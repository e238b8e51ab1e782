// Why does a job wait?
#pragma once

#include <functional>

#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

// Brings a waiting job's reason up to date, asking its clusters if need be, and then calls `done`.
void explain(World& world, Scheduler& scheduler, Tracked& job, std::function<void()> done);

}  // namespace tutti::broker

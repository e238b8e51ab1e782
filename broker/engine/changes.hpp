// What an owner or an administrator can change of a job once it has been accepted.
#pragma once

#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

void set_priority(World& world, Scheduler& scheduler, Tracked& job, int priority, const std::string& by);

// Changes a waiting job's times, or extends a running job.
void update(World& world, Scheduler& scheduler, Tracked& job, const ReplyTo& to,
            const client::Update& request);

}  // namespace tutti::broker

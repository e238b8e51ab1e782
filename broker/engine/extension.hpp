// Lengthens a running job on all of its clusters, or on none.
#pragma once

#include "broker/engine/world.hpp"

namespace tutti::broker {

// `spec` is the job's, with its new duration.
void extend(World& world, Tracked& job, const ReplyTo& to, const JobSpec& spec);

}  // namespace tutti::broker

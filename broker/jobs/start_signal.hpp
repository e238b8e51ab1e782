// What a part is told with its go: when to start and to end, and the TUTTI_ variables of its environment.
#pragma once

#include "broker/jobs/job.hpp"
#include "core/model/launch.hpp"

namespace tutti::broker {

// `part` must be one of the parts of the job's plan.
StartSignal start_signal_for(const Job& job, const PlannedPart& part, Instant at, Seconds grace);

}  // namespace tutti::broker

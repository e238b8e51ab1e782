// What a part is told with its go: when to start and to end, and the TUTTI_ variables of its environment.
#pragma once

#include "broker/clusters/federation.hpp"
#include "broker/jobs/job.hpp"
#include "core/model/launch.hpp"

namespace tutti::broker {

// `part` must be one of the parts of the job's plan.
StartSignal start_signal_for(const Job& job, const PlannedPart& part, Instant at, Seconds grace);

// Tells the part of every service of its job, and whether other nodes may connect straight to its own.
void add_services(const Job& job, const PlannedPart& part, const Federation& federation,
                  StartSignal& start_signal);

// Whether the nodes of one cluster reach those of another without a relay.
bool reaches_directly(const Cluster& from, const std::string& to);

}  // namespace tutti::broker

// What each part is told when it is given its go.
#pragma once

#include "broker/jobs/job.hpp"
#include "core/model/launch.hpp"

namespace tutti::broker {

// The variables that every part of the job gets.
Variables shared_variables(const Job& job);

StartSignal cue_for(const Job& job, const Piece& piece, Variables shared, Instant at, Seconds grace);

}  // namespace tutti::broker

// Builds the jobspecs that the agent gives to Flux, for reservations and for parts.
#pragma once

#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

// A jobspec with only resources and a duration, on any of `ranks` or, if that is empty, anywhere.
Json bare_jobspec(const ResourceTotals& totals, const std::string& ranks, Seconds duration);

// A jobspec like that of `flux batch`: a nested Flux instance whose initial program is the part's shepherd.
Json shepherd_jobspec(const BatchSubmission& submission, const BatchSystemSettings& settings);

}  // namespace tutti::agent

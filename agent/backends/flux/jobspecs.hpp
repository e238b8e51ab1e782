// The jobspecs that the agent writes.
#pragma once

#include <string>

#include "agent/backends/flux/relay.hpp"

namespace tutti::agent {

// Resources and a duration, on any of `ranks` or, if that is empty, anywhere.
Json bare_jobspec(const Needs& needs, const std::string& ranks, Seconds duration);

// Like `flux batch`: a Flux instance of the part's own, whose initial program is the shepherd.
Json shepherd_jobspec(const Submission& submission, const BatchSystemSettings& settings);

}  // namespace tutti::agent

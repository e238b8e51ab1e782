// Reads the job in a request's body, with the overrides in its parameters.
#pragma once

#include "broker/api/call.hpp"
#include "core/model/job.hpp"

namespace tutti::api {

// Whether the files that a description names as inputs must have been uploaded.
enum class Inputs { required, ignored };

// The reader's warnings become notices of the call. If the description names files that have not come with
// it, this throws an http::Problem that lists them.
JobSpec read_description(Call& call, Inputs inputs);

}  // namespace tutti::api

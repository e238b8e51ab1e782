// A part's `exact` key, with which `tutti show --spec` gives what the other keys of a job file cannot say,
// such as one component of a heterogeneous script. It is a JSON merge patch (RFC 7396) of the part as it is
// sent to the broker.
#pragma once

#include "core/formats/value.hpp"
#include "core/model/job.hpp"

namespace tutti {

// Throws InputError.
PartSpec with_exact_fields(const PartSpec& part, const Value& exact);

// The value that makes `wanted` of `part`.
Value exact_fields(const PartSpec& part, const PartSpec& wanted);

}  // namespace tutti

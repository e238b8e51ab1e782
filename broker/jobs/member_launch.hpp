// Tells a member of an array which one it is. The broker does this, so that agents need know nothing of
// arrays.
#pragma once

#include "broker/jobs/job.hpp"

namespace tutti::broker {

// Adds the array's variables to the launch, and fills in %A and %a in the names of its output files.
void fill_in_member(Launch& launch, const Job& member);

}  // namespace tutti::broker

// What `tutti doctor` checks at any site with a batch system.
#pragma once

#include "agent/backends/backend_descriptor.hpp"
#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// Checks that the batch system answers and that the agent may reserve. It also runs one short job as the
// test account, to see that a compute node has the spool, the shepherd and the right time.
void check_batch_system(BatchSystem& batch_system, const BackendConfig& config, const DoctorContext& context,
                        DoctorReport& report);

}  // namespace tutti::agent

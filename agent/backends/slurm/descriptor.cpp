#include "agent/backends/slurm/descriptor.hpp"

#include "agent/backends/batch/batch_descriptor.hpp"
#include "agent/backends/slurm/slurm.hpp"

namespace tutti::agent {

BackendDescriptor slurm_descriptor() {
  return batch_descriptor({.name = "slurm",
                           .source_prefix = "slurm:",
                           .overhead = slurm_overhead,
                           .poll_interval = slurm_poll_interval,
                           .has_reservations = true,
                           .read_source = &read_source_as_file,
                           .make = &make_slurm});
}

}  // namespace tutti::agent

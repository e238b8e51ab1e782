#include "agent/backends/pbs/descriptor.hpp"

#include "agent/backends/batch/batch_descriptor.hpp"
#include "agent/backends/pbs/pbs.hpp"

namespace tutti::agent {

BackendDescriptor pbs_descriptor() {
  return batch_descriptor({.name = "pbs",
                           .source_prefix = "pbs:",
                           .overhead = pbs_overhead,
                           .poll_interval = pbs_poll_interval,
                           .has_reservations = true,
                           .confirms_reservations = true,
                           .read_source = &read_source_as_file,
                           .make = &make_pbs});
}

}  // namespace tutti::agent

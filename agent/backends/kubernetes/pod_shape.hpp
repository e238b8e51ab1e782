// Works out how many pods a part has, what each requests, and on which nodes they may be.
#pragma once

#include <string>
#include <vector>

#include "agent/backends/batch/batch_system.hpp"
#include "agent/backends/kubernetes/nodes.hpp"

namespace tutti::agent {

// A Job's pods are all alike.
struct PodShape {
  std::int64_t pods = 1;
  Variables resources;  // quantities, by Kubernetes' names
  std::vector<std::string> only_on;
  std::vector<std::string> not_on;  // if `only_on` is empty
};

// Throws SiteError if no node would do.
PodShape pod_shape_of(const BatchSubmission& submission, const OfferedNodes& nodes);

}  // namespace tutti::agent

// Works out how one of the agent's Jobs stands, from the Job and its pods. It makes no call.
#pragma once

#include <span>
#include <string>

#include "agent/backends/kubernetes/nodes.hpp"

namespace tutti::agent {

struct JobAndPods {
  const KubeJob& job;
  std::vector<const OwnPod*> pods;     // also those that only pull its images
  std::string refusal;                 // why the Job's controller cannot create its pods, if that is known
  std::vector<const OwnPod*> deleted;  // its pods that have lately gone, the first to go first
  Time now{};
};

// `ready_nodes` has the names of all the cluster's nodes that are ready, sorted.
NativeJob native_job_of(const JobAndPods& own, const PartId& part, const OfferedNodes& nodes,
                        std::span<const std::string> ready_nodes, bool reserves);

}  // namespace tutti::agent

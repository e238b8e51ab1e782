// Tells a part on a local cluster which GPUs are its own, as a batch system would.
#pragma once

#include "agent/shepherd/messages.hpp"
#include "core/match/resource_graph.hpp"
#include "core/model/grant.hpp"

namespace tutti::agent {

// Sets CUDA_VISIBLE_DEVICES to the GPUs of the part's first node that has any, and for each copy of the
// command to those of its own node. It is empty for a part that has none, unless the cluster has none at all.
// The part's own `env` wins.
void show_gpus(const ResourceGraph& graph, const Grant& grant, LaunchSpec& spec);

}  // namespace tutti::agent

// Whether a cluster takes a part, and whether it can give the part all that its script asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/clusters/cluster.hpp"
#include "core/model/job.hpp"

namespace tutti::broker {

// Says why the cluster does not take the part, in words that follow its name, or returns nothing if it does. A
// cluster whose agent has never reported gets the benefit of the doubt.
std::optional<std::string> refusal_of(const Cluster& cluster, const PartSpec& part);

// What the part would go without there, such as "srun" or "--gpu-bind".
std::vector<std::string> features_lacking(const Cluster& cluster, const PartSpec& part);

// Returns the launch as an agent of version 0.3 takes it. That agent passes some of a request's options to sbatch if
// they come in the launch, and refuses options that it does not know.
Launch for_released_agent(Launch launch, const ResourceRequest& request);

}  // namespace tutti::broker

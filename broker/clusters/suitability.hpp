// Whether a cluster takes a part, and whether it can give the part all that its script asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "core/model/job.hpp"

namespace tutti::broker {

// Says why the cluster does not take the part, in words that follow its name, or returns nothing if it does.
// A cluster whose agent has never reported gets the benefit of the doubt.
std::optional<std::string> refusal_of(const Cluster& cluster, const PartSpec& part);

// What to add to the refusal of a job that did not name a cluster which is named-only. It may be empty.
std::string named_only_hint(const Federation& federation, const JobSpec& spec);

// What the part would go without there, such as "srun" or "--gpu-bind".
std::vector<std::string> features_lacking(const Cluster& cluster, const PartSpec& part);

// Whether the script calls a command, such as srun, that the cluster does not have.
bool lacks_a_command(const Cluster& cluster, const PartSpec& part);

// Whether some cluster that takes the part has all the commands that its script calls, and some other does
// not. The part then keeps to those that have them, unless it does not fit there.
bool has_choice_of_commands(const Federation& federation, const PartSpec& part);

// Says on which clusters the job's parts would go without something that their scripts ask for.
std::vector<std::string> notes_on_clusters(const Federation& federation, const JobSpec& spec,
                                           bool keeps_to_commands);

// Returns the launch as an agent of version 0.3 takes it. That agent passes some of a request's options to
// sbatch if they come in the launch, and refuses options that it does not know.
Launch for_released_agent(Launch launch, const ResourceRequest& request);

}  // namespace tutti::broker

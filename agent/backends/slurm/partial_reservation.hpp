// Decides whether this Slurm can reserve less than a node for some parts, and says so in scontrol's words.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/backends/slurm/snapshot.hpp"

namespace tutti::agent {

// The parts have the same nodes, and each has the same of every node. Returns the settings to create the
// reservation with, or nothing if one of the site's jobs could take what the parts need beside their cores.
std::optional<std::vector<std::string>> partial_reservation_settings(
    const SlurmSnapshot& slurm, std::span<const BookedPart* const> parts);

}  // namespace tutti::agent

// How a part's command is started, signalled and recorded inside its own Flux instance.
#pragma once

#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

void launch_through_flux(LaunchSpec& spec, const BookedPart& part, const std::filesystem::path& shepherd);

}  // namespace tutti::agent

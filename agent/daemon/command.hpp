// The command line of tutti-agent.
#pragma once

#include "core/command/command.hpp"

namespace tutti::agent {

Command agent_command();

}  // namespace tutti::agent

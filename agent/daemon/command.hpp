#pragma once

#include "core/command/command.hpp"

namespace tutti::agent {

Command agent_command();

}  // namespace tutti::agent

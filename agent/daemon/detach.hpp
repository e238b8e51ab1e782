// Runs the agent in the background, for a user who has no service manager.
#pragma once

#include "agent/daemon/config.hpp"
#include "core/command/command.hpp"

namespace tutti::agent {

// Starts the agent in a session of its own, with its log and its pid in the state folder. In the calling
// process this returns once the agent is running, or has said why it cannot. An agent that is running already
// is no error, so that cron can call this every minute.
ExitStatus run_detached(AgentConfig config);

}  // namespace tutti::agent

// Serves `tutti exec` and `tutti run --stdin`: carries a command's input, output, signals and exit code on a
// stream.
#pragma once

#include <cstdint>

#include "agent/shepherd/side_processes.hpp"
#include "core/stream/messages.hpp"

namespace tutti::agent {

// Where a command's input goes, and how much has gone there.
struct CommandInput {
  Descriptor writer;  // closed once the input has ended
  std::int64_t consumed = 0;
};

// Runs the command, with the variables and the directory of `like`. If the stream fails, the command
// gets SIGHUP.
void run_exec(stream::Stream& stream, const stream::Exec& request, Invocation like, SideProcesses& processes);

// Goes on from what an earlier stream has delivered, and returns at the end of the input.
void feed_input(stream::Stream& stream, CommandInput& input);

}  // namespace tutti::agent

// Lets a command notice Ctrl-C and clean up, instead of being killed by it.
#pragma once

namespace tutti::cli {

// After this call, SIGPIPE and the first SIGINT, SIGTERM or SIGHUP only make interrupted() true. The same
// signal a second time ends the program, unless it is SIGPIPE. Under nohup, SIGHUP stays ignored.
void catch_interrupts();
// Makes those signals do what they did before.
void restore_interrupts();
bool interrupted();

}  // namespace tutti::cli

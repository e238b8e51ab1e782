// For commands that must tidy up after Ctrl-C.
#pragma once

namespace tutti::cli {

// From here on, SIGPIPE and the first SIGINT, SIGTERM or SIGHUP are only noted. A second ends the program.
void catch_interrupts();
bool interrupted();

}  // namespace tutti::cli

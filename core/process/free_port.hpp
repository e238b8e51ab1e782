// Picks a port for a daemon that `tutti demo` or a test is about to start.
#pragma once

namespace tutti {

// A TCP port on 127.0.0.1 that nothing was using a moment ago.
int free_loopback_port();

}  // namespace tutti

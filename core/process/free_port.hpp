// Picks a port for a daemon that `tutti demo` or a test is about to start.
#pragma once

namespace tutti {

// A free TCP port on 127.0.0.1. For a minute the kernel gives it to nobody who asks for just any port, while
// a server that names it and sets SO_REUSEADDR can bind it.
int free_loopback_port();

}  // namespace tutti

// Lets the broker's own thread, and other programs, go before a thread that serves a client.
#pragma once

namespace tutti::http {

// Adds to the calling thread's nice value. It cannot be taken back.
void lower_thread_priority(int niceness);

}  // namespace tutti::http

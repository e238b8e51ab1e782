#include "broker/http/thread_priority.hpp"

#include <unistd.h>

#include <tuple>

namespace tutti::http {

// On Linux, each thread has a nice value of its own.
void lower_thread_priority(int niceness) { std::ignore = ::nice(niceness); }

}  // namespace tutti::http

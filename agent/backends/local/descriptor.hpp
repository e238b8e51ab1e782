// The local back end's entry in the table. It takes every `source` that no other back end claims.
#pragma once

#include "agent/backends/backend_descriptor.hpp"

namespace tutti::agent {

BackendDescriptor local_descriptor();

}  // namespace tutti::agent

// The table of back ends. It is the only code that knows which back ends there are.
#pragma once

#include <span>
#include <string_view>

#include "agent/backends/backend_descriptor.hpp"

namespace tutti::agent {

std::span<const BackendDescriptor> all_backends();

// The back end with the longest prefix that an agent's `source` starts with, in any letter case. There always
// is one, because the local back end's prefix is empty.
const BackendDescriptor& backend_for_source(std::string_view source);

}  // namespace tutti::agent

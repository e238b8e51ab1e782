// The back end for a cluster that exists only in its ledger. Each part runs as a process on the agent's own
// host, and nothing confines it to the cores that it booked.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"

namespace tutti::agent {

std::unique_ptr<Backend> make_local_backend(const BackendContext& context,
                                            const std::filesystem::path& shepherd,
                                            std::shared_ptr<const ResourceGraph> graph);

}  // namespace tutti::agent

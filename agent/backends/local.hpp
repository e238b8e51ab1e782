// A cluster that exists only in its ledger: each part runs as a process on the agent's own host.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"

namespace tutti::agent {

std::unique_ptr<Backend> make_local_backend(const Surroundings& surroundings,
                                            const std::filesystem::path& shepherd,
                                            std::shared_ptr<const ResourceGraph> graph);

}  // namespace tutti::agent

// From an agent's file to its back end.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/daemon/config.hpp"

namespace tutti::agent {

// The file's settings, with the lead and the margin that its back end needs.
LedgerSettings ledger_settings(const Config& config);

std::unique_ptr<Backend> make_backend(const Config& config, const Surroundings& surroundings);

}  // namespace tutti::agent

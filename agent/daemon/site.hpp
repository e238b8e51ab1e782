// From an agent's file to its back end.
#pragma once

#include <memory>

#include "agent/backends/backend.hpp"
#include "agent/backends/batch/scheduler.hpp"
#include "agent/daemon/config.hpp"

namespace tutti::agent {

// The file's settings, with the lead and the margin that its back end needs.
LedgerSettings ledger_settings(const Config& config);

// Of a cluster that is not local.
std::unique_ptr<BatchSystem> make_scheduler(const Config& config, const std::string& tag);

std::unique_ptr<Backend> make_backend(const Config& config, const Surroundings& surroundings);

}  // namespace tutti::agent

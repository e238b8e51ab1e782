// Reads an agent's configuration file. docs/agent.md lists its keys.
#pragma once

#include <filesystem>

#include "agent/backends/backend_descriptor.hpp"
#include "agent/backends/spool/spool.hpp"
#include "core/net/endpoint.hpp"
#include "core/net/log.hpp"

namespace tutti::agent {

// The whole file: what a back end may read, and what only the daemon needs.
struct AgentConfig : BackendConfig {
  const BackendDescriptor* backend = nullptr;  // the one that `source` selects
  net::BrokerEndpoint broker;
  std::filesystem::path state;
  bool copies_shepherd = false;  // into the spool, for the compute nodes
  Seconds log_retention = std::chrono::days{7};
  std::int64_t log_limit = default_log_limit;  // in bytes
  Seconds scratch_retention = std::chrono::days{7};
  std::vector<std::string> url_command;
  LogSettings log;
};

// Throws InputError, naming the file and the line.
AgentConfig read_config(const std::filesystem::path& path);

}  // namespace tutti::agent

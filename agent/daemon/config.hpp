// An agent's file. See docs/agent.md.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "agent/ledger/site_view.hpp"
#include "core/net/endpoint.hpp"
#include "core/net/log.hpp"

namespace tutti::agent {

struct Config {
  LedgerSettings ledger;
  std::shared_ptr<const ResourceGraph> graph;  // of a local cluster
  std::string site;  // of the others: slurm.conf or a Flux URI, or empty for the default
  net::BrokerEndpoint broker;
  std::filesystem::path state;
  std::filesystem::path spool;
  std::filesystem::path shepherd;
  Seconds log_retention = std::chrono::days{7};
  std::optional<Seconds> poll_interval;
  std::optional<Seconds> command_timeout;
  std::optional<Seconds> epilog_time;
  std::optional<Seconds> start_early;
  bool respect_plans = true;
  bool foresee_limits = true;
  LogSettings log;
};

// Throws InputError, naming the file and the line.
Config read_config(const std::filesystem::path& path);

}  // namespace tutti::agent

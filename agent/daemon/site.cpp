#include "agent/daemon/site.hpp"

#include "agent/backends/local.hpp"

namespace tutti::agent {

LedgerSettings ledger_settings(const Config& config) { return config.ledger; }

std::unique_ptr<Backend> make_backend(const Config& config, const Surroundings& surroundings) {
  if (!config.graph) throw std::runtime_error("this build has no " + config.ledger.backend + " back end");
  return make_local_backend(surroundings, config.shepherd, config.graph);
}

}  // namespace tutti::agent

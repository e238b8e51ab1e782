#include "agent/daemon/site.hpp"

#include "agent/backends/batch/batch.hpp"
#include "agent/backends/flux/flux.hpp"
#include "agent/backends/local.hpp"
#include "agent/backends/slurm/slurm.hpp"

namespace tutti::agent {
namespace {

BatchSettings batch_settings(const Config& config) {
  BatchSettings settings{.reserve = config.ledger.guarantee == Guarantee::reserved,
                         .overhead = config.ledger.backend == "slurm" ? slurm_overhead : flux_overhead,
                         .idle_limit = config.ledger.idle_limit,
                         .poll_interval = config.poll_interval,
                         .respect_plans = config.respect_plans};
  if (config.start_early) settings.overhead.early = *config.start_early;
  return settings;
}

}  // namespace

LedgerSettings ledger_settings(const Config& config) {
  LedgerSettings settings = config.ledger;
  if (config.graph || settings.guarantee == Guarantee::estimated) return settings;
  const Overhead overhead = batch_settings(config).overhead;
  settings.lead = settings.margin = overhead.early;
  settings.overhang = overhead.late() - overhead.early;
  return settings;
}

std::unique_ptr<Scheduler> make_scheduler(const Config& config, const std::string& tag) {
  return (config.ledger.backend == "slurm" ? make_slurm : make_flux)({config.site, tag, config.shepherd});
}

std::unique_ptr<Backend> make_backend(const Config& config, const Surroundings& surroundings) {
  if (config.graph) return make_local_backend(surroundings, config.shepherd, config.graph);
  return make_batch_backend(surroundings, make_scheduler(config, surroundings.spool.tag()),
                            batch_settings(config));
}

}  // namespace tutti::agent

#include "agent/daemon/site.hpp"

#include "agent/backends/batch/batch.hpp"
#include "agent/backends/flux/flux.hpp"
#include "agent/backends/local.hpp"
#include "agent/backends/slurm/slurm.hpp"

namespace tutti::agent {
namespace {

BatchSettings batch_settings(const Config& config) {
  const bool slurm = config.ledger.backend == "slurm";
  BatchSettings settings{
      .reserve = config.ledger.guarantee == Guarantee::reserved,
      .overhead = slurm ? slurm_overhead : flux_overhead,
      .idle_limit = config.ledger.idle_limit,
      .poll_interval = config.poll_interval.value_or(slurm ? slurm_poll_interval : flux_poll_interval),
      .respect_plans = config.respect_plans,
      .epilog_time = config.epilog_time};
  if (config.start_early) settings.overhead.early = *config.start_early;
  return settings;
}

}  // namespace

LedgerSettings ledger_settings(const Config& config) {
  LedgerSettings settings = config.ledger;
  if (config.graph) return settings;
  const BatchSettings batch = batch_settings(config);
  settings.limit_overhead = batch.limit_overhead();
  settings.included_grace = batch.overhead.grace;
  if (!batch.reserve) return settings;
  settings.lead = settings.margin = batch.overhead.early;
  settings.overhang = batch.overhead.late() - batch.overhead.early;
  settings.whole_nodes = settings.polled = true;
  return settings;
}

std::unique_ptr<BatchSystem> make_scheduler(const Config& config, const std::string& tag) {
  BatchSystemSettings settings{config.site, tag, config.shepherd, config.spool};
  for (const auto& [user, account] : config.ledger.accounts) settings.accounts.insert(account);
  settings.command_timeout = config.command_timeout.value_or(settings.command_timeout);
  settings.foresee_limits = config.foresee_limits;
  return (config.ledger.backend == "slurm" ? make_slurm : make_flux)(std::move(settings));
}

std::unique_ptr<Backend> make_backend(const Config& config, const Surroundings& surroundings) {
  if (config.graph) return make_local_backend(surroundings, config.shepherd, config.graph);
  return make_batch_backend(surroundings, make_scheduler(config, surroundings.spool.tag()),
                            batch_settings(config));
}

}  // namespace tutti::agent

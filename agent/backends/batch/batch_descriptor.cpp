#include "agent/backends/batch/batch_descriptor.hpp"

#include <string>

#include "agent/backends/batch/batch_backend.hpp"
#include "agent/backends/batch/doctor_checks.hpp"
#include "core/model/error.hpp"
#include "core/model/text.hpp"

namespace tutti::agent {
namespace {

BatchSettings batch_settings(const BatchSystemKind& kind, const BackendConfig& config) {
  BatchSettings settings{.reserve = config.ledger.guarantee == Guarantee::reserved,
                         .granted = config.ledger.granted,
                         .overhead = kind.overhead,
                         .idle_limit = config.ledger.idle_limit,
                         .poll_interval = config.poll_interval.value_or(kind.poll_interval),
                         .respect_plans = config.respect_plans,
                         .epilog_time = config.epilog_time};
  if (config.start_early) settings.overhead.early = *config.start_early;
  return settings;
}

LedgerSettings with_batch_overhead(LedgerSettings settings, const BatchSettings& batch) {
  settings.limit_overhead = batch.limit_overhead();
  settings.included_grace = batch.overhead.grace;
  settings.polled = true;
  if (!batch.reserve) return settings;
  settings.lead = settings.margin = batch.overhead.early;
  settings.overhang = batch.overhead.late() - batch.overhead.early;
  settings.whole_nodes = true;
  return settings;
}

BatchSystemSettings batch_system_settings(const BackendConfig& config, const std::string& tag,
                                          const std::filesystem::path& part_directories) {
  BatchSystemSettings settings{config.site, tag, config.shepherd, part_directories};
  for (const auto& [user, account] : config.ledger.accounts) settings.accounts.insert(account);
  settings.command_timeout = config.command_timeout.value_or(settings.command_timeout);
  settings.foresee_limits = config.foresee_limits;
  settings.extra_options = config.ledger.extra_options;
  if (config.ledger.granted)
    settings.granted = config.reservations.empty() ? std::vector<std::string>{"*"} : config.reservations;
  settings.own_settings = config.own_settings;
  return settings;
}

}  // namespace

void read_source_as_file(const std::string& text, const std::filesystem::path& folder,
                         BackendConfig& config) {
  if (trimmed(text).empty()) return;
  config.site = (folder / trimmed(text)).lexically_normal();
  if (!std::filesystem::is_regular_file(config.site)) throw InputError("there is no file " + config.site);
}

BackendDescriptor batch_descriptor(const BatchSystemKind& kind) {
  const auto ledger_settings = [kind](const BackendConfig& config) {
    LedgerSettings settings = with_batch_overhead(config.ledger, batch_settings(kind, config));
    if (kind.confirms_reservations && !settings.granted) settings.lead *= 2;
    return settings;
  };
  const auto make_backend = [kind](const BackendConfig& config, const BackendContext& context) {
    return make_batch_backend(
        context,
        kind.make(batch_system_settings(config, context.marks.tag(), context.channel.part_directories())),
        batch_settings(kind, config));
  };
  // The doctor has no parts, and a tag of its own, so it never touches the jobs of an agent that is running.
  const auto check_site = [kind](const BackendConfig& config, const DoctorContext& context,
                                 DoctorReport& report) {
    check_batch_system(*kind.make(batch_system_settings(config, "doctor", config.spool)), config, context,
                       report);
  };
  return {.name = kind.name,
          .source_prefix = kind.source_prefix,
          .default_address = "{host}",
          .has_queue = true,
          .has_reservations = kind.has_reservations,
          .read_source = kind.read_source,
          .ledger_settings = ledger_settings,
          .make_backend = make_backend,
          .check_site = check_site};
}

}  // namespace tutti::agent

#include "broker/daemon/roles.hpp"

#include <fmt/core.h>

#include <csignal>

#include "broker/daemon/daemon.hpp"
#include "broker/daemon/standby.hpp"
#include "broker/daemon/store_commands.hpp"

namespace tutti::broker {
namespace {

void lead_alone(BrokerConfig& config) {
  auto store = open_store(std::get<std::filesystem::path>(config.store), broker_migrations());
  require_in_service(*store, config.store);
  BrokerDaemon(config, std::move(store), nullptr).run();
}

// `has_just_started` says that no other broker has been seen to lead, so that edits count as after any
// restart.
void take_settings(BrokerConfig& config, SharedSettings& settings, Store& store, bool has_just_started) {
  settings.follow(store.read(federation_kind, settings_key), config);
  if (const auto& changes = settings.changes_ahead_of_store())
    log_warning("the store lacked changes to members or tokens that this broker knows of: " + *changes);
  try {
    if (const std::string remarks = has_just_started ? settings.take_edits(config) : ""; !remarks.empty())
      log_info("read " + config.path.string() + remarks);
  } catch (const InputError& error) {
    log_warning(fmt::format("this broker's files change nothing: {}", error.what()));
  }
  settings.put_in_force(config);
  // Loading the jobs may take long, and a standby must not depose this broker for what the last one stored.
  store.write(settings.take_writes(config));
  settings.copy_to_files();
}

void stand_by_and_lead(BrokerConfig& config) {
  // Each turn has a loop of its own. This one takes the signals that come between two turns.
  net::EventLoop signals;
  signals.on_signal(SIGHUP, [] {});
  SharedSettings settings(config);
  for (bool has_just_started = true;; has_just_started = false) {
    std::optional<Standby> standby(std::in_place, config, settings);
    auto store = signals.was_told_to_stop() ? nullptr : standby->run();
    if (!store) return;
    has_just_started &= !standby->has_seen_a_leader();
    standby.reset();
    try {
      require_in_service(*store, config.store);
      take_settings(config, settings, *store, has_just_started);
      BrokerDaemon leader(config, std::move(store), &settings);
      log_info("this broker leads, on " + name_of(config.store));
      if (!signals.was_told_to_stop()) leader.run();
      return;
    } catch (const Deposed& error) {
      log_warning(fmt::format("{}; this broker stands by", error.what()));
    } catch (const StoreUnavailable& error) {
      log_warning(fmt::format("{}; this broker stands by", error.what()));
    }
  }
}

}  // namespace

void serve_as_broker(BrokerConfig config) {
  configure_log(config.log);
  if (config.unenrolled_link_error) log_warning(*config.unenrolled_link_error);
  for (const std::string& warning : config.warnings) log_warning(warning);
  std::holds_alternative<PostgresUrl>(config.store) ? stand_by_and_lead(config) : lead_alone(config);
  log_info("stopped");
}

}  // namespace tutti::broker

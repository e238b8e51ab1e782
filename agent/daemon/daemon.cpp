#include "agent/daemon/daemon.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <utility>

#include "agent/backends/spool/shepherd_copy.hpp"
#include "agent/backends/spool/spool_cleaner.hpp"
#include "agent/backends/stream/stream_channel.hpp"
#include "agent/shepherd/disk_space.hpp"
#include "core/process/process_table.hpp"

namespace tutti::agent {
namespace {

// The store may share its disk with the spool, and must record stops and endings when that is full. SQLite
// appends each transaction to its write-ahead log, so blocks are set aside past that file's end. Where the
// file system cannot do that, a full disk stops the agent.
void reserve_room_for_store(const std::filesystem::path& database) {
  const Descriptor log(::open((database.string() + "-wal").c_str(), O_WRONLY | O_CLOEXEC));
  const std::int64_t room = std::min<std::int64_t>(disk_space_at(database).available / 8, 8 << 20);
  if (log) ::fallocate(log.get(), FALLOC_FL_KEEP_SIZE, 0, room);
}

// A store is locked while it is in use, so two agents that run at once never have the same location.
LedgerSettings ledger_settings_of(const AgentConfig& config) {
  LedgerSettings settings = config.backend->ledger_settings(config);
  settings.store_location =
      fmt::format("{}:{}", host_name(), std::filesystem::canonical(config.state).string());
  return settings;
}

// The installed shepherd still serves if the compute nodes have it at the same path.
BackendConfig backend_config_of(const AgentConfig& config) {
  BackendConfig backend = config;
  try {
    if (config.copies_shepherd) backend.shepherd = copy_shepherd_to(config.spool, config.shepherd);
  } catch (const std::system_error& error) {
    log_warning(fmt::format("{}; so the compute nodes must have {}", error.what(), config.shepherd.string()));
  }
  return backend;
}

// Where hosts may not see each other's locks, a lease decides which of them runs the agent.
std::unique_ptr<StateLease> lease_for(const AgentConfig& config) {
  std::filesystem::create_directories(config.state);
  if (disk_of(config.state) != Disk::shared) return nullptr;
  const std::filesystem::path database = config.state / "agent.db";
  return std::make_unique<StateLease>(
      config.state, std::vector<std::filesystem::path>{database, database.string() + "-wal",
                                                       database.string() + ".lock", config.spool / "tag"});
}

}  // namespace

AgentDaemon::AgentDaemon(AgentConfig config)
    : config_(std::move(config)),
      lease_(lease_for(config_)),
      store_(
          open_store(config_.state / "agent.db",
                     std::array<Migration, 4>{only_additions, only_additions, only_additions, only_additions},
                     lease_ ? Disk::shared : Disk::local)),
      spool_(config_.spool, config_.log_limit),
      relay_(config_.broker, config_.ledger.streams, config_.node_listen, node_handler()),
      channel_(make_channel()),
      ledger_(ledger_settings_of(config_), store_->load_except(launch_kind), net::fresh_seed(),
              std::bind_front(&Store::read, store_.get())),
      step_timer_(loop_, [this] { step(); }),
      stager_(loop_,
              {config_.ledger, config_.state / "folders", config_.shepherd, config_.scratch_retention,
               config_.url_command, config_.backend->nodes_share_files},
              relay_,
              [this](peer::TransferStatus status) {
                ledger_.report_transfer(std::move(status));
                step_timer_.set_soon();
              }),
      broker_(loop_, config_.broker, config_.ledger.cluster,
              {.on_frame =
                   [this](peer::BrokerFrame frame) { ledger_.receive(std::move(frame), net::wall_clock()); },
               .after_batch = [this] { step_timer_.set_soon(); },
               .on_new_leader =
                   [this](const std::string& url) {
                     log_info("the leader is at " + url);
                     relay_.follow(url);
                   },
               .warn = [this](const std::string& text) { warn_once_a_minute(text); }}),
      backend_(config_.backend->make_backend(backend_config_of(config_),
                                             {loop_, *channel_, spool_.marks(), *this})) {}

StreamRelay::NodeHandler AgentDaemon::node_handler() {
  if (config_.backend->nodes_share_files) return {};
  return std::bind_front(&NodeServer::serve, &node_server_);
}

std::unique_ptr<ShepherdChannel> AgentDaemon::make_channel() {
  const bool allows_streams = config_.ledger.streams.allows_services() || config_.ledger.streams.interactive;
  const SpoolChannel::KeyMaker key_of = std::bind_front(&StreamRelay::key_of, &relay_);
  if (!config_.backend->nodes_share_files)
    return std::make_unique<StreamChannel>(loop_, spool_, node_server_, key_of, allows_streams);
  return std::make_unique<SpoolChannel>(loop_, spool_, allows_streams ? key_of : nullptr);
}

void AgentDaemon::run() {
  const LedgerSettings& settings = config_.ledger;
  log_info(fmt::format("the agent of {} ({}) is dialling {}", settings.cluster, settings.backend,
                       config_.broker.address()));
  for (const auto& [user, why] : settings.forbidden)
    log_warning(fmt::format("user {} is refused: {}", user, why));
  loop_.on_signal(SIGHUP, [] {
    log_warning("the agent reads its file only when it starts; restart it, which stops no job");
  });
  if (!config_.node_listen.empty()) log_info("compute nodes reach this agent at " + relay_.node_url());
  try {
    spool_.publish_stream_url(relay_.node_url());
  } catch (const std::system_error& error) {
    log_warning(fmt::format("{}; so parts cannot be reached until the agent restarts", error.what()));
  }
  step();
  reserve_room_for_store(config_.state / "agent.db");
  spool_cleaner_ = std::jthread(
      [this](const std::stop_token& stop) { SpoolCleaner(spool_).run(config_.log_retention, stop); });
  loop_.run();
  log_info("stopping; parts that are running go on");
}

void AgentDaemon::on_event(BackendEvent event) {
  ledger_.on_event(std::move(event), net::wall_clock());
  step_timer_.set_soon();
}

void AgentDaemon::on_site_view(SiteView view) {
  ledger_.on_site_view(std::move(view), net::wall_clock());
  step_timer_.set_soon();
}

void AgentDaemon::on_site_confirmed() {
  ledger_.on_site_confirmed(net::wall_clock());
  step_timer_.set_soon();
}

void AgentDaemon::on_site_unreachable(std::string why) {
  warn_once_a_minute(why);
  ledger_.on_site_unreachable(std::move(why), net::wall_clock());
  step_timer_.set_soon();
}

void AgentDaemon::step() {
  const LedgerEffects effects = ledger_.step(net::wall_clock());
  step_timer_.set(std::min(effects.wake, lease_ ? lease_->renew_if_due(net::wall_clock()) : Instant{never}));
  store_->write(effects.writes);
  if (effects.reconnect) broker_.redial();
  for (const peer::AgentFrame& frame : effects.frames) broker_.send(frame);
  backend_->apply(effects.commands);
  if (effects.refresh.load || effects.refresh.rules) backend_->refresh(effects.refresh);
  for (const LogRead& read : effects.log_reads) {
    ledger_.finish_log_read(read.ticket, channel_->read_log(read));
    step_timer_.set_soon();
  }
  for (const auto& [key, part] : effects.to_attach) channel_->ask_to_listen({key, part});
  if (effects.has_joined) stager_.report_folders();
  for (const TransferCommand& transfer : effects.transfers) stager_.apply(transfer);
  for (const LogLine& line : effects.log) write_log(line);
}

void AgentDaemon::warn_once_a_minute(const std::string& text) {
  const Instant now = net::wall_clock();
  if (text == last_warning_ && now < last_warning_at_ + std::chrono::minutes{1}) return;
  last_warning_ = text;
  last_warning_at_ = now;
  log_warning(text);
}

}  // namespace tutti::agent

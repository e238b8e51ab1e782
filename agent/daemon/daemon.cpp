#include "agent/daemon/daemon.hpp"

#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "agent/daemon/site.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::agent {

Daemon::Daemon(Config config)
    : config_(std::move(config)),
      store_(open_store(config_.state / "agent.db")),
      spool_(config_.spool),
      ledger_(ledger_settings(config_), store_->load(), net::fresh_seed()),
      stepper_(loop_, [this] { step(); }),
      housekeeper_(loop_, [this] { expire_logs(); }),
      broker_(loop_, config_.broker,
              {.on_message = [this](std::string_view bytes) { receive(bytes); },
               .after_batch = [this] { stepper_.set_soon(); },
               .on_refusal =
                   [this] {
                     refused_ = true;
                     complain(fmt::format(
                         "the broker does not know this agent's key; there, run: tutti enroll cluster {} {}",
                         config_.ledger.cluster, config_.broker.keys.public_key));
                   }}),
      backend_(make_backend(config_, {loop_, spool_, *this})) {}

void Daemon::run() {
  const LedgerSettings& settings = config_.ledger;
  log_info(fmt::format("the agent of {} ({}) is dialling {}", settings.cluster, settings.backend,
                       config_.broker.url));
  for (const auto& [user, why] : settings.forbidden)
    log_warning(fmt::format("user {} is refused: {}", user, why));
  loop_.on_signal(SIGHUP, [] {
    log_warning("the agent reads its file only when it starts; restart it, which stops no job");
  });
  step();
  expire_logs();
  loop_.run();
  log_info("stopping; parts that are running go on");
}

void Daemon::on_event(BackendEvent news) {
  ledger_.on_event(std::move(news), net::wall_clock());
  stepper_.set_soon();
}

void Daemon::on_site_view(SiteView view) {
  ledger_.on_site_view(std::move(view), net::wall_clock());
  stepper_.set_soon();
}

void Daemon::on_site_confirmed() {
  ledger_.on_site_confirmed(net::wall_clock());
  stepper_.set_soon();
}

void Daemon::on_site_unreachable(std::string why) {
  complain(why);
  ledger_.on_site_unreachable(std::move(why), net::wall_clock());
  stepper_.set_soon();
}

void Daemon::receive(std::string_view bytes) {
  peer::BrokerFrame frame;
  try {
    frame = wire::decode_broker_frame(bytes);
  } catch (const DecodeError& error) {
    return complain(fmt::format("cannot read what the broker sent: {}", error.what()));
  }
  ledger_.receive(std::move(frame), net::wall_clock());
}

void Daemon::step() {
  const LedgerEffects effects = ledger_.step(net::wall_clock());
  stepper_.set(effects.wake);
  store_->write(effects.writes);
  if (effects.reconnect) redial();
  for (const peer::AgentFrame& frame : effects.frames) broker_.send(wire::encode(frame));
  backend_->carry_out(effects.commands);
  if (effects.refresh.load || effects.refresh.rules) backend_->refresh(effects.refresh);
  for (const LogRead& read : effects.log_reads) {
    ledger_.finish_log_read(read.ticket, spool_.read_log(read));
    stepper_.set_soon();
  }
  for (const LogLine& line : effects.log) write_log(line);
}

void Daemon::redial() {
  if (!std::exchange(refused_, false)) {
    complain(
        fmt::format("no broker answers at {}; see that it runs there and that broker-key is its key, "
                    "or ask `tutti doctor`",
                    config_.broker.url));
  }
  broker_.reconnect();
}

void Daemon::expire_logs() {
  spool_.expire_logs(config_.log_retention);
  housekeeper_.set_after(std::min<Seconds>(config_.log_retention, std::chrono::minutes{10}));
}

void Daemon::complain(const std::string& text) {
  const Instant now = net::wall_clock();
  if (text == complaint_ && now < complained_ + std::chrono::minutes{1}) return;
  complaint_ = text;
  complained_ = now;
  log_warning(text);
}

}  // namespace tutti::agent

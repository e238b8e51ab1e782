#include "broker/daemon/standby.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "broker/daemon/not_leader.hpp"
#include "broker/daemon/store_commands.hpp"
#include "core/model/error.hpp"
#include "core/protocol/codec.hpp"

namespace tutti::broker {
namespace {

// `leader` is empty if none is known. Brokers may all advertise one address, which follows the leader.
client::Refusal standby_refusal(const std::string& leader, const std::string& own_url) {
  if (leader.empty()) return not_leader_refusal("this broker is a standby, and none leads just now");
  return not_leader_refusal("this broker is a standby; the leader is at " + leader,
                            leader != own_url ? std::optional{leader} : std::nullopt);
}

}  // namespace

Standby::Standby(BrokerConfig& config, SharedSettings& settings)
    : config_(config),
      settings_(settings),
      store_(std::make_unique<PostgresStore>(std::get<PostgresUrl>(config.store))),
      refusal_(standby_refusal("", config.advertised_url)),
      poll_timer_(loop_, [this] { start_poll(); }),
      server_(loop_, config.listen.front(), config.keys,
              {.admits = [this](std::string_view key) { return config_.members.find(key) != nullptr; },
               .on_message = [this](const net::IncomingMessage& message) { receive(message); },
               .after_batch = [] {}}),
      poller_(loop_) {
  for (const std::string& url : std::span(config.listen).subspan(1)) server_.listen_on(url);
  if (config.web) web_.emplace(config.web->address, config.web->server, refusal_.text);
  loop_.on_signal(SIGHUP, [this] { reload(); });
}

std::unique_ptr<PostgresStore> Standby::run() {
  start_poll();
  loop_.run();
  return has_acquired_ ? std::move(store_) : nullptr;
}

void Standby::receive(const net::IncomingMessage& message) {
  const Member* sender = config_.members.find(message.key);
  if (sender != nullptr && sender->role == client::Role::cluster) agent_heard_at_ = net::wall_clock();
  turn_away(server_, config_.members, message, refusal_);
}

// Either reason must last for a moment. An agent that reaches both brokers soon settles on the leader, and a
// leader that shares this broker's files may have written them since the last poll.
std::optional<std::string> Standby::reason_to_depose() {
  constexpr Seconds time_to_settle{1};
  const Instant now = net::wall_clock();
  const bool hears_more = leader_.is_isolated && now < agent_heard_at_ + time_to_settle;
  leader_isolated_since_ = hears_more ? std::min(leader_isolated_since_, now) : Instant{never};
  if (agent_heard_at_ - time_to_settle >= leader_isolated_since_) {
    leader_isolated_since_ = never;
    return "the leader hears no agent, and this broker does";
  }
  if (!has_leader_ || now - time_to_settle < ahead_since_) return std::nullopt;
  ahead_since_ = now;
  return "the leader lacks changes to members or tokens, as after a restore";
}

void Standby::start_poll() {
  const std::optional<std::string> reason = reason_to_depose();
  if (reason) log_warning(*reason + "; this broker takes over");
  const auto task = std::make_shared<std::packaged_task<Poll()>>(
      [this, deposes = reason.has_value()] { return poll_store(deposes); });
  poller_.run([task] { (*task)(); }, [this, task] { finish_poll(task->get_future().get()); });
}

// It runs on the worker's thread, while the loop leaves `store_` and `leader_` alone.
Standby::Poll Standby::poll_store(bool deposes) const try {
  Poll poll{store_->try_acquire(broker_migrations(), deposes)};
  if (poll.writer != PostgresStore::Writer::active) return poll;
  if (const std::string body = store_->peek(federation_kind, leader_key); !body.empty())
    poll.leader = decode<LeaderRecord>(body);
  if (poll.leader.settings_checksum != leader_.settings_checksum)
    poll.settings = store_->peek(federation_kind, settings_key);
  return poll;
} catch (const StoreUnavailable& error) {
  return {.failure = error.what()};
} catch (const Deposed& error) {
  return {.failure = error.what()};
}

void Standby::finish_poll(const Poll& poll) {
  constexpr Millis poll_interval{100};
  constexpr Seconds warning_interval{30};
  has_acquired_ = poll.writer == PostgresStore::Writer::this_one;
  if (has_acquired_) return loop_.stop();
  poll_timer_.set_after(poll_interval);

  const Instant now = net::wall_clock();
  if (!poll.writer && now >= next_store_warning_) {
    next_store_warning_ = now + warning_interval;
    log_warning(poll.failure + "; the broker waits for it");
  }
  has_leader_ = !poll.leader.url.empty();
  if (has_leader_ && poll.leader != leader_) follow_leader(poll);
  refusal_ = poll.writer ? standby_refusal(poll.leader.url, config_.advertised_url) : no_database_refusal();
  const bool redirects = poll.leader.web_url != config_.advertised_web_url;
  if (web_)
    web_->set(
        {poll.writer.has_value(), refusal_.text, poll.leader.url, redirects ? poll.leader.web_url : ""});
}

void Standby::follow_leader(const Poll& poll) {
  has_seen_a_leader_ = true;
  if (poll.leader.broker_key != config_.keys.public_key) {
    throw InputError(fmt::format(
        "the leader at {} has another key; give this broker the same broker.key, or a database of its own",
        poll.leader.url));
  }
  if (poll.leader.url != leader_.url) log_info("standing by; the leader is at " + poll.leader.url);
  if (poll.leader.files_id != leader_.files_id && poll.leader.files_id != files_id_in(config_.files.folder)) {
    log_warning(fmt::format(
        "{} is not the folder in which the leader keeps users' files; mount that here, or jobs will lose "
        "their inputs and outputs when this broker takes over",
        config_.files.folder.string()));
  }
  leader_ = poll.leader;
  if (poll.settings.empty()) return;
  settings_.follow(poll.settings, config_);
  settings_.put_in_force(config_);
  settings_.copy_to_files();
  ahead_since_ = settings_.changes_ahead_of_store() ? net::wall_clock() : Instant{never};
}

void Standby::reload() try {
  BrokerConfig fresh = read_config(config_.path);
  require_reloadable(config_, fresh);
  configure_log(fresh.log);
  if (web_) web_->reload(fresh.web->server);
  config_ = std::move(fresh);
  if (has_seen_a_leader_) {
    settings_.put_in_force(config_);
    settings_.copy_to_files();
  }
  log_info(fmt::format("reloaded {}; members and policy change only when the leader reloads its own files",
                       config_.path.string()));
} catch (const InputError& error) {
  log_warning(fmt::format("the old configuration stays in force: {}", error.what()));
}

}  // namespace tutti::broker

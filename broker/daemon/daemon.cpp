#include "broker/daemon/daemon.hpp"

#include <fmt/core.h>

#include <csignal>

#include "core/model/error.hpp"
#include "core/process/files.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {
namespace {

using client::Refusal;

// One step serves users' requests only up to these limits, so that agents' frames and timers are not delayed.
constexpr Millis max_serving_time{10};
constexpr int max_requests_per_step = 256;

std::optional<std::string_view> key_needing_restart(const BrokerConfig& old, const BrokerConfig& fresh) {
  if (fresh.listen != old.listen) return "listen";
  if (fresh.web_listen != old.web_listen) return "[web]";
  if (fresh.store != old.store) return "state";
  if (fresh.keys.public_key != old.keys.public_key) return "key-file";
  return std::nullopt;
}

bool is_handled_by_daemon(const client::RequestBody& request) {
  return std::holds_alternative<client::Reload>(request) || std::holds_alternative<client::Enroll>(request) ||
         std::holds_alternative<client::Revoke>(request);
}

}  // namespace

BrokerDaemon::BrokerDaemon(BrokerConfig config)
    : config_(std::move(config)),
      store_(open_store(config_.store)),
      engine_(config_.settings, config_.members.clusters(), store_->load(), net::fresh_seed(),
              net::wall_clock()),
      wake_(loop_, [this] { step(); }),
      server_(loop_, config_.listen, config_.keys,
              {.admits = [this](std::string_view key) { return admits(key); },
               .on_message = [this](const net::IncomingMessage& message) { receive(message); },
               .after_batch = [this] { step(); }}) {
  if (!config_.web_listen.empty())
    status_server_.emplace(loop_, config_.web_listen, engine_, [this] { request_site_load(); });
}

void BrokerDaemon::run() {
  loop_.on_signal(SIGHUP, [this] {
    reload();
    step();
  });
  if (config_.unenrolled_link_error) log_warning(*config_.unenrolled_link_error);
  log_info("listening on " + server_.url());
  if (status_server_) log_info("serving the status page on " + config_.web_listen);
  step();
  loop_.run();
  log_info("stopped");
}

// The sender's key decides whether the bytes are decoded as a user's request or as an agent's frame. A user
// therefore cannot pose as an agent, and one agent cannot pose as another.
void BrokerDaemon::receive(const net::IncomingMessage& message) {
  const auto* sender = config_.members.find(message.key);
  try {
    if (!sender || sender->role == client::Role::user) return enqueue_request(message);
    auto frame = wire::decode_agent_frame(message.bytes);
    routes_[sender->name] = message.route;
    engine_.receive(sender->name, std::move(frame), net::wall_clock());
  } catch (const DecodeError& error) {
    if (!sender) return;
    warn_rate_limited(fmt::format("dropped a message from the {} {}: {}", to_word(sender->role), sender->name,
                                  error.what()));
    const auto text = fmt::format("the broker cannot read this as a message from the {} {}: {}",
                                  to_word(sender->role), sender->name, error.what());
    reply(message.route, {.body = Refusal{.text = text}});
  }
}

void BrokerDaemon::enqueue_request(const net::IncomingMessage& message) {
  auto request = wire::decode_request(message.bytes);
  const auto ticket = request.ticket;
  if (!requests_.push(
          {std::string(message.key), std::string(message.route), std::move(request), message.bytes.size()})) {
    reply(message.route,
          {ticket, Refusal{client::RefusalKind::busy, "too many of your requests are waiting"}});
  }
}

void BrokerDaemon::serve(QueuedRequest queued) {
  const auto* sender = config_.members.find(queued.key);
  const auto answer = [&](client::ReplyBody body) {
    reply(queued.route, {queued.request.ticket, std::move(body)});
  };
  if (!sender || sender->role != client::Role::user)
    return answer(Refusal{.text = "your key has been revoked"});
  Caller caller{sender->name, sender->administrator, queued.route};
  if (!is_handled_by_daemon(queued.request.body))
    return engine_.request(std::move(caller), std::move(queued.request), net::wall_clock());
  answer(caller.administrator ? handle_admin_request(queued.request.body, caller.user)
                              : Refusal{.text = "only an administrator may do that"});
}

// Serves some of the queued requests, lets the engine decide, stores the engine's records in one transaction,
// and only then sends its messages.
void BrokerDaemon::step() {
  const auto serve_until = std::chrono::steady_clock::now() + max_serving_time;
  for (int served = 0;
       served < max_requests_per_step && !requests_.empty() && std::chrono::steady_clock::now() < serve_until;
       ++served) {
    serve(requests_.pop());
  }
  const auto effects = engine_.step(net::wall_clock());
  if (!effects.writes.empty()) store_->write(effects.writes);
  for (const auto& [cluster, frame] : effects.frames) {
    if (const auto route = routes_.find(cluster); route != routes_.end())
      server_.send(route->second, wire::encode(frame));
  }
  for (const auto& [route, answer] : effects.replies) reply(route, answer);
  for (const auto& line : effects.log) write_log(line);
  for (const auto& measurement : effects.measurements) {
    if (status_server_) status_server_->record(measurement);
  }
  requests_.empty() ? wake_.set(effects.wake) : wake_.set_soon();
}

// Asks for the sites' load with an ordinary user request. The request has an empty route, which no connection
// has, and reply() passes the answer on that route to the status server.
void BrokerDaemon::request_site_load() {
  engine_.request({}, {.body = client::ListBookings{.with_load = true, .only_load = true}},
                  net::wall_clock());
  step();
}

void BrokerDaemon::reply(std::string_view route, const client::Reply& reply) {
  if (route.empty()) {
    if (const auto* listed = std::get_if<client::Bookings>(&reply.body))
      status_server_->set_load(listed->load);
    return;
  }
  auto bytes = wire::encode(reply);
  if (bytes.size() > wire::largest_message)
    bytes = wire::encode({reply.ticket, Refusal{.text = "the answer is too large to send; ask for less"}});
  server_.send(route, std::move(bytes));
}

bool BrokerDaemon::admits(std::string_view key) {
  if (config_.members.find(key) != nullptr) return true;
  warn_rate_limited(fmt::format("refused the key {}, which is not enrolled", key));
  return false;
}

void BrokerDaemon::warn_rate_limited(std::string text) {
  if (net::wall_clock() < next_warning_) return;
  next_warning_ = net::wall_clock() + Seconds{5};
  log_warning(std::move(text));
}

client::ReplyBody BrokerDaemon::handle_admin_request(const client::RequestBody& request,
                                                     const std::string& administrator) {
  if (std::holds_alternative<client::Reload>(request)) return reload();
  const auto* enroll = std::get_if<client::Enroll>(&request);
  const auto* revoke = std::get_if<client::Revoke>(&request);
  if (enroll && net::parse_key(enroll->public_key) == config_.keys.public_key)
    return Refusal{.text = "that is the broker's own key; give the one that `tutti join` printed"};
  try {
    // Start from the file and not from memory, so that an edit that has not been reloaded yet is kept.
    auto members = Members::read(config_.members_file);
    if (const auto refusal = enroll ? members.enroll(*enroll) : members.revoke(*revoke)) return *refusal;
    replace_file(config_.members_file, members.file_text(), 0600);
    set_members(std::move(members));
  } catch (const std::runtime_error& error) {
    return Refusal{.text = fmt::format("nothing was changed: {}", error.what())};
  }
  const auto note = enroll ? fmt::format("enrolled the {} {}", to_word(enroll->role), enroll->name)
                           : fmt::format("revoked the {} {}", to_word(revoke->role), revoke->name);
  log_info(administrator + " " + note);
  return client::Done{.note = note};
}

client::ReplyBody BrokerDaemon::reload() {
  try {
    auto fresh = read_config(config_.path);
    // A link to a cluster that has been revoked must not block changes that leave the links alone.
    if (fresh.unenrolled_link_error && fresh.settings.policy.links != config_.settings.policy.links)
      throw InputError(*fresh.unenrolled_link_error);
    if (fresh.unenrolled_link_error) log_warning(*fresh.unenrolled_link_error);
    if (const auto key = key_needing_restart(config_, fresh))
      throw InputError(fmt::format("a change to {} needs a restart of the broker", *key));
    engine_.reload(fresh.settings, net::wall_clock());
    set_members(fresh.members);
    configure_log(fresh.log);
    config_ = std::move(fresh);
  } catch (const InputError& error) {
    const auto text = fmt::format("the old configuration stays in force: {}", error.what());
    log_warning(text);
    return Refusal{.text = text};
  }
  log_info("reloaded " + config_.path.string());
  return client::Done{.note = "the new configuration is in force"};
}

// A cluster whose key has changed or gone loses its route, so that the old key's connection is
// sent nothing more.
void BrokerDaemon::set_members(Members members) {
  std::erase_if(routes_, [&](const auto& route) {
    return members.key_of(client::Role::cluster, route.first) !=
           config_.members.key_of(client::Role::cluster, route.first);
  });
  config_.members = std::move(members);
  engine_.set_clusters(config_.members.clusters(), net::wall_clock());
}

}  // namespace tutti::broker

#include "broker/daemon/daemon.hpp"

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <functional>

#include "broker/daemon/request_scan.hpp"
#include "core/model/error.hpp"
#include "core/process/files.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {
namespace {

using client::Refusal;
using SteadyClock = std::chrono::steady_clock;

// One step serves users' requests only up to these limits, so that agents' frames and timers are not delayed.
// It takes as long again for their replies.
constexpr Millis max_serving_time{10};
constexpr int max_requests_per_step = 256;

// Decoding the largest requests takes tenths of a second, so any above this size gets another thread.
constexpr std::size_t large_request = std::size_t{64} << 10;

std::variant<client::Request, DecodeError> decode_request(std::string_view bytes) {
  try {
    if (bytes.size() > large_request && bytes.size() <= wire::largest_request) check_map_entries(bytes);
    return wire::decode_request(bytes);
  } catch (const DecodeError& error) {
    return error;
  }
}

std::optional<std::string_view> key_needing_restart(const BrokerConfig& old, const BrokerConfig& fresh) {
  if (fresh.listen != old.listen) return "listen";
  if (fresh.web_listen != old.web_listen) return "[web]";
  if (fresh.store != old.store) return "state";
  if (fresh.files.folder != old.files.folder) return "[files] folder";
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
      store_(open_store(config_.store,
                        std::array<Migration, 5>{store_descriptions_apart, only_additions, only_additions,
                                                 only_additions, only_additions})),
      engine_(config_.settings, config_.members.clusters(), store_->load_except(description_kind),
              net::fresh_seed(), net::wall_clock(), std::bind_front(&Store::read, store_.get())),
      agent_routes_(config_.settings.timing,
                    [this](std::string_view route) { return server_.is_connected(route); }),
      wake_(loop_, [this] { step(); }),
      streams_(config_.keys, config_.members, config_.files,
               [this](std::function<void(StreamAccess&)> question) {
                 loop_.post([this, question = std::move(question)] {
                   question(engine_.stream_access(net::wall_clock()));
                   wake_.set_soon();
                 });
               }),
      server_(loop_, config_.listen.front(), config_.keys, server_handlers()),
      decoder_(loop_),
      notify_(loop_, [this](std::int64_t id, const std::optional<std::string>& failure) {
        engine_.finish_notification(id, failure, net::wall_clock());
        wake_.set_soon();
      }) {
  for (const std::string& url : std::span(config_.listen).subspan(1)) server_.listen_on(url);
  if (!config_.web_listen.empty())
    status_server_.emplace(loop_, config_.web_listen, engine_, [this] { request_site_load(); });
}

void BrokerDaemon::run() {
  loop_.on_signal(SIGHUP, [this] {
    reload();
    step();
  });
  if (config_.unenrolled_link_error) log_warning(*config_.unenrolled_link_error);
  for (const std::string& warning : config_.warnings) log_warning(warning);
  for (const std::string& url : config_.listen) log_info("listening on " + url);
  if (status_server_) log_info("serving the status page on " + config_.web_listen);
  step();
  loop_.run();
  log_info("stopped");
}

net::Server::Handlers BrokerDaemon::server_handlers() {
  const auto max_unread_bytes = [this](std::string_view key) {
    const auto* peer = config_.members.find(key);
    return peer && peer->role == client::Role::cluster ? 2 * wire::largest_message
                                                       : net::Server::usual_max_unread_bytes;
  };
  const auto on_cut = [this](std::string_view key) {
    const auto* peer = config_.members.find(key);
    warn_rate_limited(
        fmt::format("cut a connection of {}, which sent too much at once",
                    peer ? fmt::format("the {} {}", to_word(peer->role), peer->name) : "an unknown peer"));
  };
  return {.admits = [this](std::string_view key) { return admits(key); },
          .on_message = [this](const net::IncomingMessage& message) { receive(message); },
          .after_batch = [this] { step(); },
          .max_unread_bytes = max_unread_bytes,
          .on_cut = on_cut,
          .on_stream = [this](Descriptor connection) { streams_.serve(std::move(connection)); }};
}

// The sender's key decides whether the bytes are decoded as a user's request or as an agent's frame. A user
// therefore cannot pose as an agent, and one agent cannot pose as another.
void BrokerDaemon::receive(const net::IncomingMessage& message) {
  const auto* sender = config_.members.find(message.key);
  sender && sender->role == client::Role::cluster ? receive_frame(*sender, message)
                                                  : enqueue_request(message);
}

void BrokerDaemon::receive_frame(const Member& agent, const net::IncomingMessage& message) {
  try {
    auto frame = wire::decode_agent_frame(message.bytes);
    if (agent_routes_.admit(agent.name, message.route, frame, net::wall_clock()))
      return engine_.receive(agent.name, std::move(frame), net::wall_clock());
    warn_rate_limited(fmt::format(
        "two agents are running with the key of the cluster {}; the later one is ignored, so stop it",
        agent.name));
  } catch (const DecodeError& error) {
    refuse_unreadable(agent, message.route, error);
  }
}

void BrokerDaemon::enqueue_request(const net::IncomingMessage& message) {
  if (requests_.push({std::string(message.key), std::string(message.route), std::string(message.bytes)}))
    return;
  send(message.route, {peek_ticket(message.bytes),
                       Refusal{client::RefusalKind::busy, "too many of your requests are waiting"}});
}

void BrokerDaemon::refuse_unreadable(const Member& sender, std::string_view route, const DecodeError& error) {
  const auto who = fmt::format("the {} {}: {}", to_word(sender.role), sender.name, error.what());
  warn_rate_limited("dropped a message from " + who);
  send(route, {.body = Refusal{.text = "the broker cannot read this as a message from " + who}});
}

// Serves some of the queued requests, lets the engine decide, stores the engine's records in one transaction,
// and only then sends its messages.
void BrokerDaemon::step() {
  serve_requests();
  auto effects = engine_.step(net::wall_clock());
  if (!effects.writes.empty()) store_->write(effects.writes);
  for (const auto& [cluster, frame] : effects.frames)
    server_.send(agent_routes_.route_of(cluster), wire::encode(frame));
  for (auto& [route, reply] : effects.replies) enqueue_reply(std::move(route), std::move(reply));
  send_replies();
  for (const auto& notification : effects.notifications) notify_.deliver(config_.notify, notification);
  for (const auto& line : effects.log) write_log(line);
  for (const auto& measurement : effects.measurements) {
    if (status_server_) status_server_->record(measurement);
  }
  requests_.has_work() ? wake_.set_soon() : wake_.set(effects.wake);
}

void BrokerDaemon::serve_requests() {
  const auto until = SteadyClock::now() + max_serving_time;
  for (int served = 0; served < max_requests_per_step && SteadyClock::now() < until; ++served) {
    auto queued = requests_.pop();
    if (!queued) return;
    if (queued->bytes.size() > large_request) {
      decode_and_serve_later(*std::move(queued));
      continue;
    }
    const auto began = SteadyClock::now();
    serve(*queued, decode_request(queued->bytes));
    requests_.charge(queued->key, SteadyClock::now() - began);
  }
}

// The user's later requests wait meanwhile, so that they stay in order.
void BrokerDaemon::decode_and_serve_later(QueuedRequest queued) {
  requests_.set_paused(queued.key, true);
  const auto large = std::make_shared<const QueuedRequest>(std::move(queued));
  const auto decoded = std::make_shared<DecodedRequest>();
  decoder_.run([large, decoded] { *decoded = decode_request(large->bytes); },
               [this, large, decoded] {
                 const auto began = SteadyClock::now();
                 serve(*large, std::move(*decoded));
                 requests_.charge(large->key, SteadyClock::now() - began);
                 requests_.set_paused(large->key, false);
                 step();
               });
}

void BrokerDaemon::serve(const QueuedRequest& queued, DecodedRequest decoded) {
  const auto* sender = config_.members.find(queued.key);
  if (const auto* error = std::get_if<DecodeError>(&decoded)) {
    if (sender) refuse_unreadable(*sender, queued.route, *error);
    return;
  }
  auto& request = std::get<client::Request>(decoded);
  const auto answer = [&](client::ReplyBody body) { send(queued.route, {request.ticket, std::move(body)}); };
  if (!sender || sender->role != client::Role::user)
    return answer(Refusal{.text = "your key has been revoked"});
  Caller caller{sender->name, sender->administrator, queued.route};
  if (!is_handled_by_daemon(request.body))
    return engine_.request(std::move(caller), std::move(request), net::wall_clock());
  answer(caller.administrator ? handle_admin_request(request.body, caller.user)
                              : client::forbidden("only an administrator may do that"));
}

void BrokerDaemon::enqueue_reply(std::string route, client::Reply reply) {
  if (!route.empty()) {
    std::string key(net::key_of_route(route));
    requests_.push_reply({std::move(key), std::move(route), std::move(reply)});
  } else if (auto* listed = std::get_if<client::Bookings>(&reply.body)) {
    status_server_->set_load(std::move(listed->load));
  }
}

void BrokerDaemon::send_replies() {
  for (const auto until = SteadyClock::now() + max_serving_time; SteadyClock::now() < until;) {
    const auto began = SteadyClock::now();
    const auto queued = requests_.pop_reply();
    if (!queued) return;
    send(queued->route, queued->reply);
    requests_.charge(queued->key, SteadyClock::now() - began);
  }
}

void BrokerDaemon::send(std::string_view route, const client::Reply& reply) {
  auto bytes = wire::encode(reply);
  if (bytes.size() > wire::largest_message)
    bytes = wire::encode({reply.ticket, Refusal{.text = "the answer is too large to send; ask for less"}});
  server_.send(route, std::move(bytes));
}

// Asks for the sites' load with an ordinary user request. The request has an empty route, which no connection
// has, and enqueue_reply() passes the answer on that route to the status server.
void BrokerDaemon::request_site_load() {
  engine_.request({}, {.body = client::ListBookings{.with_load = true, .only_load = true}},
                  net::wall_clock());
  step();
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
    for (const std::string& warning : fresh.warnings) log_warning(warning);
    if (const auto key = key_needing_restart(config_, fresh))
      throw InputError(fmt::format("a change to {} needs a restart of the broker", *key));
    engine_.reload(fresh.settings, net::wall_clock());
    config_.files = fresh.files;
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
  for (const auto& cluster : config_.members.clusters()) {
    if (members.key_of(client::Role::cluster, cluster) !=
        config_.members.key_of(client::Role::cluster, cluster))
      agent_routes_.forget(cluster);
  }
  config_.members = std::move(members);
  streams_.reload(config_.members, config_.files);
  engine_.set_clusters(config_.members.clusters(), net::wall_clock());
}

}  // namespace tutti::broker

#include "broker/daemon/daemon.hpp"

#include <fmt/core.h>

#include <csignal>
#include <functional>

#include "broker/daemon/not_leader.hpp"
#include "broker/daemon/request_scan.hpp"
#include "core/model/variant.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {
namespace {

using client::Refusal;
using SteadyClock = std::chrono::steady_clock;

// One step serves users' requests only up to these limits, so that agents' frames and timers are not delayed.
// It takes as long again for their replies.
constexpr Millis max_serving_time{10};
constexpr int max_requests_per_step = 256;

constexpr Millis store_check_interval{20};
constexpr std::size_t description_cache_bytes = std::size_t{64} << 20;

// Beyond this, frames that come while the store is not ready are dropped, which ends their sessions.
constexpr std::size_t max_postponed_bytes = 4 * wire::largest_message;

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

// What the status page and the event streams ask for.
bool is_open_to_visitors(const client::RequestBody& request) {
  return holds_one_of<client::ListJobs, client::Show, client::CountJobs, client::ListClusters,
                      client::ListBookings, client::ReadEvents>(request);
}

}  // namespace

BrokerDaemon::BrokerDaemon(BrokerConfig& config, std::unique_ptr<Store> store, SharedSettings* shared)
    : config_(config),
      shared_(shared),
      writer_(loop_, std::move(store), backup_marker(), [this] { refuse_waiting_requests(); }),
      descriptions_(shared != nullptr ? description_cache_bytes : 0),
      engine_(config_.settings, config_.members.clusters(), writer_.store().load_except(description_kind),
              net::fresh_seed(), net::wall_clock(), std::bind_front(&BrokerDaemon::read_record, this)),
      agent_routes_(config_.settings.timing,
                    [this](std::string_view route) { return server_.is_connected(route); }),
      wake_(loop_, [this] { step(); }),
      streams_(
          config_.keys, config_.members, config_.files,
          [this](std::function<void(StreamAccess&)> question) {
            loop_.post([this, question = std::move(question)] {
              when_store_is_ready([this, question] { question(engine_.stream_access(net::wall_clock())); });
              wake_.set_soon();
            });
          }),
      server_(loop_, config_.listen.front(), config_.keys, server_handlers()),
      decoder_(loop_),
      notify_(loop_, [this](std::int64_t id, const std::optional<std::string>& failure) {
        when_store_is_ready(
            [this, id, failure] { engine_.finish_notification(id, failure, net::wall_clock()); });
        wake_.set_soon();
      }) {
  for (const std::string& url : std::span(config_.listen).subspan(1)) server_.listen_on(url);
  prune_tokens();
  if (!config_.web) return;
  const web::LeaderAccess access{
      .post = std::bind_front(&BrokerDaemon::post_local_request, this),
      .ask_status =
          [this](web::OnStatus on_status) {
            loop_.post([this, on_status = std::move(on_status)] { on_status(status()); });
          },
      .has_lease = [this] { return writer_.has_lease(); }};
  web_.emplace(*config_.web, config_.members, config_.tokens, access, streams_);
}

void BrokerDaemon::run() {
  loop_.on_signal(SIGHUP, [this] {
    when_store_is_ready([this] { reload(); });
    step();
  });
  for (const std::string& url : config_.listen) log_info("listening on " + url);
  if (config_.web) {
    log_info(fmt::format("serving the status page and the API on {}://{}",
                         config_.web->server.certificate ? "https" : "http", config_.web->address.text()));
  }
  step();
  loop_.run();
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
  if (!writer_.has_lease()) return turn_away(server_, config_.members, message, no_database_refusal());
  const auto* sender = config_.members.find(message.key);
  if (sender && sender->role == client::Role::cluster) return receive_frame(*sender, message);
  enqueue_request({std::string(message.key), std::string(message.route), std::string(message.bytes)});
}

void BrokerDaemon::receive_frame(const Member& agent, const net::IncomingMessage& message) {
  agent_heard_at_ = net::wall_clock();
  try {
    auto frame = wire::decode_agent_frame(message.bytes);
    if (agent_routes_.admit(agent.name, message.route, frame, net::wall_clock())) {
      postponed_bytes_ += message.bytes.size();
      if (!writer_.is_ready() && postponed_bytes_ > max_postponed_bytes) return;
      return when_store_is_ready([this, cluster = agent.name, frame = std::move(frame)]() mutable {
        engine_.receive(cluster, std::move(frame), net::wall_clock());
      });
    }
    warn_rate_limited(fmt::format(
        "two agents are running with the key of the cluster {}; the later one is ignored, so stop it",
        agent.name));
  } catch (const DecodeError& error) {
    refuse_unreadable(agent, message.route, error);
  }
}

void BrokerDaemon::enqueue_request(QueuedRequest queued) {
  const std::string route = queued.route;
  const Ticket ticket = peek_head(queued.bytes).ticket;
  if (requests_.push(std::move(queued))) return;
  send(route, {ticket, Refusal{client::RefusalKind::busy, "too many of your requests are waiting"}});
}

// The web server's threads call this. A connection's route has a number after its key, so these differ.
void BrokerDaemon::post_local_request(std::string key, std::string bytes, OnLocalReply on_reply) {
  loop_.post(
      [this, key = std::move(key), bytes = std::move(bytes), on_reply = std::move(on_reply)]() mutable {
        std::string route = fmt::format("{} local {}", key, ++local_requests_made_);
        local_requests_.emplace(route, std::move(on_reply));
        enqueue_request({std::move(key), std::move(route), std::move(bytes)});
        wake_.set_soon();
      });
}

void BrokerDaemon::refuse_unreadable(const Member& sender, std::string_view route, const DecodeError& error) {
  const auto who = fmt::format("the {} {}: {}", to_word(sender.role), sender.name, error.what());
  warn_rate_limited("dropped a message from " + who);
  send(route, {.body = Refusal{.text = "the broker cannot read this as a message from " + who}});
}

std::string BrokerDaemon::read_record(const std::string& kind, const std::string& key) {
  if (const std::string* body = descriptions_.find(kind, key)) return *body;
  Record record{kind, key, writer_.store().read(kind, key)};
  descriptions_.put(record);
  return std::move(record.body);
}

// The engine is left alone while a step's records are being stored. So it never shows or reads what is not
// stored yet, and the events that come meanwhile share the next write.
void BrokerDaemon::when_store_is_ready(net::Callback event) {
  writer_.is_ready() && postponed_.empty() ? event() : postponed_.push_back(std::move(event));
}

// Serves some of the queued requests, lets the engine decide, stores the engine's records in one transaction,
// and only then sends its messages.
void BrokerDaemon::step() {
  if (writer_.is_writing()) return;
  if (!writer_.is_ready()) return wake_.set_after(store_check_interval);
  for (const net::Callback& event : std::exchange(postponed_, {})) event();
  postponed_bytes_ = 0;
  serve_requests();
  std::vector<Record> settings = take_shared_writes();
  const bool has_settings = !settings.empty();
  if (has_settings) engine_.count_write();
  const auto effects = std::make_shared<Effects>(engine_.step(net::wall_clock()));
  std::ranges::move(std::exchange(own_replies_, {}), std::back_inserter(effects->replies));
  std::ranges::move(settings, std::back_inserter(effects->writes));
  if (effects->writes.empty()) return send_effects(*effects);

  for (const Record& record : effects->writes) {
    if (record.kind == description_kind) descriptions_.put(record);
  }
  writer_.write(std::move(effects->writes), [this, effects, has_settings](SteadyClock::duration taken) {
    if (web_) web_->record_write(taken);
    if (has_settings) shared_->copy_to_files();
    send_effects(*effects);
  });
}

std::vector<Record> BrokerDaemon::take_shared_writes() {
  if (shared_ == nullptr) return {};
  shared_->set_isolated(net::wall_clock() >= agent_heard_at_ + config_.settings.timing.down_after);
  return shared_->take_writes(config_);
}

void BrokerDaemon::send_effects(Effects& effects) {
  for (const auto& [cluster, frame] : effects.frames)
    server_.send(agent_routes_.route_of(cluster), wire::encode(frame));
  for (auto& [route, reply] : effects.replies)
    requests_.push_reply({std::string(net::key_of_route(route)), route, std::move(reply)});
  send_replies();
  for (const auto& notification : effects.notifications) notify_.deliver(config_.notify, notification);
  for (const auto& line : effects.log) write_log(line);
  for (const auto& measurement : effects.measurements) {
    if (web_) web_->record(measurement);
  }
  requests_.has_work() || !postponed_.empty() ? wake_.set_soon() : wake_.set(effects.wake);
}

// Their senders can then look for another leader. A request that the engine has may yet be carried out.
void BrokerDaemon::refuse_waiting_requests() {
  const Refusal refusal = no_database_refusal();
  while (auto reply = requests_.pop_reply()) send(reply->route, std::move(reply->reply));
  while (const auto queued = requests_.pop()) {
    if (auto reply = reply_with(refusal, queued->bytes)) send(queued->route, *std::move(reply));
  }
  for (const auto& [route, on_reply] : std::exchange(local_requests_, {})) on_reply(refusal);
}

web::LeaderStatus BrokerDaemon::status() const {
  return {writer_.is_up(), config_.advertised_url, engine_.jobs_by_state(), engine_.clusters()};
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
                 when_store_is_ready([this, large, decoded] {
                   const auto began = SteadyClock::now();
                   serve(*large, std::move(*decoded));
                   requests_.charge(large->key, SteadyClock::now() - began);
                   requests_.set_paused(large->key, false);
                 });
                 step();
               });
}

void BrokerDaemon::serve(const QueuedRequest& queued, DecodedRequest decoded) {
  static const Refusal revoked = client::forbidden("your key has been revoked");
  static const Member visitor;  // of the status page, who has no key and owns nothing
  const auto* sender = queued.key.empty() ? &visitor : config_.members.find(queued.key);
  if (const auto* error = std::get_if<DecodeError>(&decoded))
    return sender ? refuse_unreadable(*sender, queued.route, *error) : send(queued.route, {.body = revoked});
  auto& request = std::get<client::Request>(decoded);
  const auto answer = [&](client::ReplyBody body) { send(queued.route, {request.ticket, std::move(body)}); };
  if (!sender || sender->role != client::Role::user) return answer(revoked);
  if (sender == &visitor && !is_open_to_visitors(request.body))
    return answer(client::forbidden("sign in to do that"));
  if (auto reply = administer(request.body, queued.key, *sender))
    return own_replies_.push_back({queued.route, {request.ticket, *std::move(reply)}});
  engine_.request({sender->name, sender->administrator, queued.route}, std::move(request), net::wall_clock());
}

void BrokerDaemon::send_replies() {
  for (const auto until = SteadyClock::now() + max_serving_time; SteadyClock::now() < until;) {
    const auto began = SteadyClock::now();
    auto queued = requests_.pop_reply();
    if (!queued) return;
    send(queued->route, std::move(queued->reply));
    requests_.charge(queued->key, SteadyClock::now() - began);
  }
}

void BrokerDaemon::send(std::string_view route, client::Reply reply) {
  if (const auto local = local_requests_.find(route); local != local_requests_.end())
    return local_requests_.extract(local).mapped()(std::move(reply.body));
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

}  // namespace tutti::broker

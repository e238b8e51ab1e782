#include "broker/daemon/daemon.hpp"

#include <fmt/core.h>

#include <csignal>

#include "core/model/error.hpp"
#include "core/process/files.hpp"
#include "core/protocol/wire.hpp"

namespace tutti::broker {
namespace {

using client::Refusal;

// Agents' frames and timers wait no longer than this for users' requests.
constexpr Millis longest_turn{10};
constexpr int most_requests_a_turn = 256;

std::optional<std::string_view> key_needing_restart(const Config& old, const Config& fresh) {
  if (fresh.listen != old.listen) return "listen";
  if (fresh.web_listen != old.web_listen) return "[web]";
  if (fresh.store != old.store) return "state";
  if (fresh.keys.public_key != old.keys.public_key) return "key-file";
  return std::nullopt;
}

bool is_for_daemon(const client::RequestBody& request) {
  return std::holds_alternative<client::Reload>(request) || std::holds_alternative<client::Enroll>(request) ||
         std::holds_alternative<client::Revoke>(request);
}

}  // namespace

Daemon::Daemon(Config config)
    : config_(std::move(config)),
      store_(open_store(config_.store)),
      engine_(config_.settings, config_.members.clusters(), store_->load(), net::fresh_seed(),
              net::wall_clock()),
      wake_(loop_, [this] { step(); }),
      server_(loop_, config_.listen, config_.keys,
              {.admits = [this](std::string_view key) { return admits(key); },
               .on_message = [this](const net::Incoming& message) { receive(message); },
               .after_batch = [this] { step(); }}) {
  if (!config_.web_listen.empty())
    site_.emplace(loop_, config_.web_listen, engine_, [this] { ask_for_load(); });
}

void Daemon::run() {
  loop_.on_signal(SIGHUP, [this] {
    reload();
    step();
  });
  if (config_.stray_link) log_warning(*config_.stray_link);
  log_info("listening on " + server_.url());
  if (site_) log_info("serving the status page on " + config_.web_listen);
  step();
  loop_.run();
  log_info("stopped");
}

// The key decides what the bytes are read as, so a user cannot speak as an agent, nor one agent for another.
void Daemon::receive(const net::Incoming& message) {
  const auto* sender = config_.members.find(message.key);
  try {
    if (!sender || sender->role == client::Role::user) return accept_request(message);
    auto frame = wire::decode_agent_frame(message.bytes);
    routes_[sender->name] = message.route;
    engine_.receive(sender->name, std::move(frame), net::wall_clock());
  } catch (const DecodeError& error) {
    if (!sender) return;
    complain(fmt::format("dropped a message from the {} {}: {}", to_word(sender->role), sender->name,
                         error.what()));
    const auto text = fmt::format("the broker cannot read this as a message from the {} {}: {}",
                                  to_word(sender->role), sender->name, error.what());
    reply(message.route, {.body = Refusal{.text = text}});
  }
}

void Daemon::accept_request(const net::Incoming& message) {
  auto request = wire::decode_request(message.bytes);
  const auto ticket = request.ticket;
  if (!inbox_.push(
          {std::string(message.key), std::string(message.route), std::move(request), message.bytes.size()})) {
    reply(message.route,
          {ticket, Refusal{client::RefusalKind::busy, "too many of your requests are waiting"}});
  }
}

void Daemon::serve(Letter letter) {
  const auto* sender = config_.members.find(letter.key);
  const auto answer = [&](client::ReplyBody body) {
    reply(letter.route, {letter.request.ticket, std::move(body)});
  };
  if (!sender || sender->role != client::Role::user)
    return answer(Refusal{.text = "your key has been revoked"});
  Caller caller{sender->name, sender->administrator, letter.route};
  if (!is_for_daemon(letter.request.body))
    return engine_.request(std::move(caller), std::move(letter.request), net::wall_clock());
  answer(caller.administrator ? administer(letter.request.body, caller.user)
                              : Refusal{.text = "only an administrator may do that"});
}

void Daemon::step() {
  const auto turn_ends = std::chrono::steady_clock::now() + longest_turn;
  for (int served = 0;
       served < most_requests_a_turn && !inbox_.empty() && std::chrono::steady_clock::now() < turn_ends;
       ++served) {
    serve(inbox_.pop());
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
    if (site_) site_->record(measurement);
  }
  inbox_.empty() ? wake_.set(effects.wake) : wake_.set_soon();
}

// The status page asks as a user would, on a route that no connection has.
void Daemon::ask_for_load() {
  engine_.request({}, {.body = client::ListBookings{.with_load = true, .only_load = true}},
                  net::wall_clock());
  step();
}

void Daemon::reply(std::string_view route, const client::Reply& reply) {
  if (route.empty()) {
    if (const auto* listed = std::get_if<client::Bookings>(&reply.body)) site_->see_load(listed->load);
    return;
  }
  auto bytes = wire::encode(reply);
  if (bytes.size() > wire::largest_message)
    bytes = wire::encode({reply.ticket, Refusal{.text = "the answer is too large to send; ask for less"}});
  server_.send(route, std::move(bytes));
}

bool Daemon::admits(std::string_view key) {
  if (config_.members.find(key) != nullptr) return true;
  complain(fmt::format("refused the key {}, which is not enrolled", key));
  return false;
}

void Daemon::complain(std::string text) {
  if (net::wall_clock() < next_complaint_) return;
  next_complaint_ = net::wall_clock() + Seconds{5};
  log_warning(std::move(text));
}

client::ReplyBody Daemon::administer(const client::RequestBody& request, const std::string& administrator) {
  if (std::holds_alternative<client::Reload>(request)) return reload();
  const auto* enroll = std::get_if<client::Enroll>(&request);
  const auto* revoke = std::get_if<client::Revoke>(&request);
  if (enroll && net::parse_key(enroll->public_key) == config_.keys.public_key)
    return Refusal{.text = "that is the broker's own key; give the one that `tutti join` printed"};
  try {
    // From the file, so that an edit that has not been reloaded is not written over.
    auto members = Members::read(config_.members_file);
    if (const auto refusal = enroll ? members.enroll(*enroll) : members.revoke(*revoke)) return *refusal;
    replace_file(config_.members_file, members.file_text(), 0600);
    admit(std::move(members));
  } catch (const std::runtime_error& error) {
    return Refusal{.text = fmt::format("nothing was changed: {}", error.what())};
  }
  const auto note = enroll ? fmt::format("enrolled the {} {}", to_word(enroll->role), enroll->name)
                           : fmt::format("revoked the {} {}", to_word(revoke->role), revoke->name);
  log_info(administrator + " " + note);
  return client::Done{.note = note};
}

client::ReplyBody Daemon::reload() {
  try {
    auto fresh = read_config(config_.path);
    // A link that a revocation has stranded must not stand in the way of every other change.
    if (fresh.stray_link && fresh.settings.policy.links != config_.settings.policy.links)
      throw InputError(*fresh.stray_link);
    if (fresh.stray_link) log_warning(*fresh.stray_link);
    if (const auto key = key_needing_restart(config_, fresh))
      throw InputError(fmt::format("a change to {} needs a restart of the broker", *key));
    engine_.reload(fresh.settings, net::wall_clock());
    admit(fresh.members);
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

void Daemon::admit(Members members) {
  std::erase_if(routes_, [&](const auto& route) {
    return members.key_of(client::Role::cluster, route.first) !=
           config_.members.key_of(client::Role::cluster, route.first);
  });
  config_.members = std::move(members);
  engine_.set_clusters(config_.members.clusters(), net::wall_clock());
}

}  // namespace tutti::broker

// The clusters' sessions: handshakes, heartbeats, and deciding whether a cluster is up.
#include "broker/clusters/federation.hpp"

#include <algorithm>
#include "core/model/variant.hpp"

namespace tutti::broker {
namespace {

// An agent process draws its first nonce at random and counts up from it, so nearby nonces share a process.
bool same_process(std::optional<std::uint64_t> earlier, std::uint64_t nonce) {
  return earlier && nonce - *earlier < (std::uint64_t{1} << 24);
}

bool may_change_a_booking(const peer::ToAgent& message) {
  if (const auto* commit = std::get_if<peer::Commit>(&message)) return !commit->request.replaces.empty();
  return holds_one_of<peer::Release, peer::Stop, peer::Retime, peer::Extend>(message);
}

}  // namespace

void Federation::enroll_only(const std::vector<std::string>& names) {
  for (const std::string& name : names) remember(name);
  for (auto& [name, cluster] : clusters_) {
    cluster.enrolled = std::ranges::find(names, name) != names.end();
    if (!cluster.enrolled) end_session(cluster, "its key was revoked");
  }
}

void Federation::remember(const std::string& name) {
  if (clusters_.contains(name)) return;
  Cluster& added = clusters_[name];
  added = {.name = name, .index = by_index_.size(), .enrolled = false, .last_heard = clock_.now()};
  by_index_.push_back(&added);
}

const Cluster* Federation::find(const std::string& name) const {
  const auto found = clusters_.find(name);
  return found != clusters_.end() && found->second.enrolled ? &found->second : nullptr;
}

bool Federation::is_awaiting_agents() const {
  return std::ranges::any_of(by_index_, [&](const Cluster* cluster) {
    return cluster->enrolled && !cluster->ever_heard &&
           clock_.now() < cluster->last_heard + 2 * timing_.heartbeat;
  });
}

// Agents' frames may be handled before the first tick after a stall.
Instant Federation::resumed_at() const {
  return has_stalled_for(timing_.patience) ? clock_.now() : resumed_at_.value_or(clock_.now());
}

bool Federation::is_rejoining(const Cluster& cluster) const {
  const Instant resumed = resumed_at();
  return cluster.enrolled && !cluster.session && clock_.now() < resumed + timing_.down_after &&
         (!cluster.ever_heard || cluster.last_heard <= resumed + timing_.heartbeat);
}

void Federation::warn(const Cluster& cluster, std::string text) {
  log_.push_back({LogLine::Level::warning, {}, cluster.name, std::move(text)});
}

std::vector<peer::ToBroker> Federation::receive(const Cluster& sender, peer::AgentFrame frame) {
  using Arrival = peer::Session<peer::ToAgent>::Arrival;
  Cluster& cluster = writable(sender);
  const Instant now = clock_.now();
  if (const auto* hello =
          frame.messages.empty() ? nullptr : std::get_if<peer::Hello>(&frame.messages.front())) {
    offer_session(cluster, *hello);
    return {};
  }

  // An agent takes up a session by sending its first frame.
  if (cluster.offered && frame.session == cluster.offered->session && frame.number == 1) {
    detect_duplicate_agent(cluster);
    end_session(cluster, "its agent began a new session");
    cluster.joined_at = now;
    cluster.joined = *std::exchange(cluster.offered, std::nullopt);
    history_.note_joined(cluster.name, cluster.joined.store_location);
    cluster.session.emplace(frame.session, now);
    cluster.clock = {};
  }

  const bool current = cluster.session && frame.session == cluster.session->id();
  const Arrival arrival = current ? cluster.session->admit(frame.number, now) : Arrival::gap;
  if (arrival == Arrival::gap) {
    if (current) end_session(cluster, "a message from its agent was lost");
    reply_outside_session(cluster, frame.session, peer::Reset{});
  }
  if (arrival != Arrival::next) return {};

  cluster.last_heard = now;
  cluster.ever_heard = true;
  cluster.clock.sample(frame.sent, now);
  return std::move(frame.messages);
}

void Federation::set_inventory(const Cluster& sender, peer::Inventory inventory) {
  writable(sender).inventory = std::move(inventory);
  ++writable(sender).revision;
}

void Federation::set_vacancy(const Cluster& sender, Vacancy vacancy) {
  writable(sender).vacancy = std::move(vacancy);
  ++writable(sender).revision;
}

// A second agent with the same key has a calendar of its own, and would book the cluster twice. The daemon's
// AgentRoutes keeps it out while the first is connected. This covers the times when the first is expected
// back: while it redials, and after the broker has been away.
bool Federation::is_duplicate_agent(const Cluster& cluster, const peer::Hello& hello) const {
  const bool expects_first =
      is_rejoining(cluster) ||
      (cluster.ever_heard && clock_.now() - cluster.last_heard <= 2 * timing_.heartbeat);
  return expects_first && !same_process(cluster.joined.nonce, hello.nonce) &&
         (history_.is_other_agent(cluster.name, hello) || same_process(cluster.duplicate_nonce, hello.nonce));
}

// A new process usually means that the agent was restarted.
// But if the process that it displaced comes back, both are running.
void Federation::detect_duplicate_agent(Cluster& cluster) {
  const std::uint64_t nonce = cluster.offered->nonce;
  if (!cluster.session || same_process(cluster.joined.nonce, nonce)) return;
  if (same_process(std::exchange(cluster.displaced_nonce, cluster.joined.nonce), nonce)) {
    cluster.duplicate_nonce = cluster.joined.nonce;
    warn(cluster, "two agents are running with this cluster's key; the later one is ignored, so stop it");
  }
}

void Federation::offer_session(Cluster& cluster, const peer::Hello& hello) {
  constexpr std::size_t longest_location = 8192;
  if ((cluster.session && cluster.joined.nonce == hello.nonce) || is_duplicate_agent(cluster, hello) ||
      hello.store_location.size() > longest_location)
    return;
  if (!cluster.offered || cluster.offered->nonce != hello.nonce) {
    const auto relation = history_.relation_to(hello.last_seen, cluster.name);
    met_lost_history_ |= relation == StoreHistory::Relation::lost;
    cluster.offered = {hello.nonce,
                       ++last_session_,
                       hello.last_seen,
                       relation,
                       history_.recovering || relation != StoreHistory::Relation::known,
                       hello.store_location};
  }
  reply_outside_session(cluster, cluster.offered->session,
                        peer::Welcome{hello.nonce, cluster.offered->broker_is_behind, cluster.name});
}

void Federation::reply_outside_session(const Cluster& cluster, std::uint64_t session, peer::ToAgent message) {
  frames_.push_back(
      {cluster.name, {.session = session, .sent = clock_.now(), .messages = {std::move(message)}}});
}

void Federation::end_session(Cluster& cluster, const std::string& why) {
  if (!cluster.session) return;
  warn(cluster, "session ended: " + why);
  reply_outside_session(cluster, cluster.session->id(), peer::Reset{});
  cluster.session.reset();
  cluster.up = cluster.answered_late = false;
  cluster.lagging_until = {};
  cluster.round_trip = {};
  ++cluster.revision;
  changed_.push_back(&cluster);

  // No answer will come in a later session to a question that was put in this one.
  for (auto& [ticket, round] : rounds_) {
    const auto awaited = std::ranges::find(round.awaited, &cluster);
    if (awaited == round.awaited.end()) continue;
    *awaited = nullptr;
    if (--round.outstanding == 0) round_timers_.set(ticket, clock_.now());
  }
}

void Federation::end_all_sessions(const std::string& why) {
  for (auto& [name, cluster] : clusters_) {
    cluster.offered.reset();
    end_session(cluster, why);
  }
}

void Federation::accept_reported_positions() {
  met_lost_history_ = false;
  history_.changed = true;
  for (auto& [name, cluster] : clusters_) {
    cluster.offered.reset();
    if (!cluster.session || !cluster.joined.broker_is_behind) continue;
    history_.recovered[name] = cluster.joined.last_seen;
    end_session(cluster, "it starts afresh after `tutti recover`");
  }
}

void Federation::send(const std::string& cluster, peer::ToAgent message, std::size_t payload) {
  Cluster& target = clusters_.at(cluster);
  if (target.is_reachable()) post(target, std::move(message), payload, Urgency::at_once);
}

void Federation::post(Cluster& cluster, peer::ToAgent message, std::size_t payload, Urgency urgency) {
  cluster.awaits_batch =
      urgency == Urgency::batched && (cluster.awaits_batch || !cluster.session->has_unsent());
  if (cluster.awaits_batch) join_batch();
  if (may_change_a_booking(message)) ++cluster.revision;
  cluster.session->send(std::move(message), payload);
}

std::vector<const Cluster*> Federation::tick() {
  const Instant now = clock_.now();
  resumed_at_ = resumed_at();
  // A short stall must not excuse a cluster's silence, or a busy broker would never give a cluster up.
  const bool stalled = has_stalled_for(timing_.down_after);
  next_tick_due_ = never;
  for (auto& [name, cluster] : clusters_) {
    if (stalled) cluster.watched_since = now;
    if (timing_.heartbeat > Millis{0} && now >= cluster.last_heard + timing_.down_after) {
      end_session(cluster, *resumed_at_ == now ? "the broker has been away" : "its agent is silent");
    }
    const bool caught_up = cluster.lagging_until != Instant{} && !cluster.is_lagging(now);
    if (caught_up) cluster.lagging_until = {};

    const bool was_up = std::exchange(cluster.up, cluster.is_healthy(timing_));
    if (was_up && !cluster.up) warn(cluster, "down: " + cluster.why_down(timing_));
    if (!was_up && cluster.up) log_.push_back({LogLine::Level::info, {}, name, "up"});
    if (was_up != cluster.up || caught_up) changed_.push_back(&cluster);
  }
  while (const auto ticket = round_timers_.pop_due(now)) check_overdue_round(*ticket);
  return std::exchange(changed_, {});
}

// The agent that was heard last is the likeliest to be there.
void Federation::announce_position() {
  Cluster* witness = nullptr;
  for (Cluster* cluster : by_index_) {
    if (!cluster->is_reachable()) continue;
    if (cluster->session->has_unsent() && !cluster->awaits_batch) return;
    if (witness == nullptr || cluster->last_heard > witness->last_heard) witness = cluster;
  }
  if (witness == nullptr) return;
  witness->awaits_batch = false;
  witness->session->send_heartbeat();
}

Federation::Frames Federation::flush(Instant& wake) {
  const bool batch_is_due = is_batch_due();
  if (batch_is_due) batch_due_ = never;
  wake = std::min({wake, round_timers_.next(), batch_due_});
  for (auto& [name, cluster] : clusters_) {
    if (batch_is_due) cluster.awaits_batch = false;
    if (!cluster.session || cluster.awaits_batch) continue;
    for (auto& frame : cluster.session->flush(clock_.now(), timing_.heartbeat, history_.current()))
      frames_.emplace_back(name, std::move(frame));
    wake = std::min(wake, cluster.session->next_heartbeat(timing_.heartbeat));
  }
  next_tick_due_ = wake;
  return std::exchange(frames_, {});
}

}  // namespace tutti::broker

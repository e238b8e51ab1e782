#include "broker/clusters/federation.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

// An agent draws its first nonce at random, and counts up from it.
bool same_process(std::optional<std::uint64_t> earlier, std::uint64_t nonce) {
  return earlier && nonce - *earlier < (std::uint64_t{1} << 24);
}

}  // namespace

void Federation::enroll_only(const std::vector<std::string>& names) {
  for (const std::string& name : names) at(name);
  for (auto& [name, cluster] : clusters_) {
    cluster.enrolled = std::ranges::find(names, name) != names.end();
    if (!cluster.enrolled) end_session(cluster, "its key was revoked");
  }
}

Cluster* Federation::find(const std::string& name) {
  const auto found = clusters_.find(name);
  return found != clusters_.end() && found->second.enrolled ? &found->second : nullptr;
}

Cluster& Federation::at(const std::string& name) {
  const auto found = clusters_.find(name);
  if (found != clusters_.end()) return found->second;
  return clusters_[name] = {.name = name, .enrolled = false, .last_heard = journal_.now};
}

std::vector<peer::ToBroker> Federation::admit(Cluster& cluster, peer::AgentFrame frame) {
  using Arrival = peer::Session<peer::ToAgent>::Arrival;
  const Instant now = journal_.now;
  if (const auto* hello =
          frame.messages.empty() ? nullptr : std::get_if<peer::Hello>(&frame.messages.front())) {
    invite(cluster, *hello);
    return {};
  }
  if (cluster.invitation && frame.session == cluster.invitation->session && frame.number == 1) {
    note_succession(cluster);
    end_session(cluster, "its agent began a new session");
    cluster.joined_at = now;
    cluster.joined = *std::exchange(cluster.invitation, std::nullopt);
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

// A second agent with the same key has its own calendar, and would book the cluster twice. One that has never
// met a broker, or is known to be a second, is not heard for as long as the first is.
bool Federation::is_rival(const Cluster& cluster, const peer::Hello& hello) const {
  if (same_process(cluster.joined.nonce, hello.nonce) ||
      journal_.now - cluster.last_heard > 2 * timing_.heartbeat)
    return false;
  return hello.last_seen == peer::HistoryPosition{} || same_process(cluster.rival_nonce, hello.nonce);
}

// A process that comes back after another took its session was not restarted: there are two.
void Federation::note_succession(Cluster& cluster) {
  const std::uint64_t nonce = cluster.invitation->nonce;
  if (!cluster.session || same_process(cluster.joined.nonce, nonce)) return;
  if (same_process(std::exchange(cluster.displaced_nonce, cluster.joined.nonce), nonce)) {
    cluster.rival_nonce = cluster.joined.nonce;
    journal_.warn(cluster.name,
                  "two agents are running with this cluster's key; the later one is ignored, so stop it");
  }
}

void Federation::invite(Cluster& cluster, const peer::Hello& hello) {
  if (cluster.session && (cluster.joined.nonce == hello.nonce || is_rival(cluster, hello))) return;
  if (!cluster.invitation || cluster.invitation->nonce != hello.nonce) {
    const auto relation = lineage_.relation_to(hello.last_seen, cluster.name);
    met_lost_history_ |= relation == Lineage::Relation::lost;
    cluster.invitation = {hello.nonce, ++last_session_, hello.last_seen, relation,
                          lineage_.recovering || relation != Lineage::Relation::known};
  }
  reply_outside_session(cluster, cluster.invitation->session,
                        peer::Welcome{hello.nonce, cluster.invitation->behind, cluster.name});
}

void Federation::reply_outside_session(const Cluster& cluster, std::uint64_t session, peer::ToAgent message) {
  frames_.push_back(
      {cluster.name, {.session = session, .sent = journal_.now, .messages = {std::move(message)}}});
}

void Federation::end_session(Cluster& cluster, const std::string& why) {
  if (!cluster.session) return;
  journal_.warn(cluster.name, "session ended: " + why);
  reply_outside_session(cluster, cluster.session->id(), peer::Reset{});
  cluster.session.reset();
  cluster.up = cluster.answered_late = false;
  cluster.lagging_until = {};
  cluster.round_trip = {};
  changed_.push_back(&cluster);
  for (auto& [ticket, round] : rounds_) {
    const auto awaited = std::ranges::find(round.awaited, &cluster);
    if (awaited == round.awaited.end()) continue;
    *awaited = nullptr;
    if (--round.outstanding == 0) round_timers_.set(ticket, journal_.now);
  }
}

bool Federation::is_assembling() const {
  return std::ranges::any_of(clusters_, [&](const auto& entry) {
    const Cluster& cluster = entry.second;
    return cluster.enrolled && !cluster.ever_heard &&
           journal_.now < cluster.last_heard + 2 * timing_.heartbeat;
  });
}

void Federation::forgive_all() {
  met_lost_history_ = false;
  lineage_.changed = true;
  for (auto& [name, cluster] : clusters_) {
    cluster.invitation.reset();
    if (!cluster.session || !cluster.joined.behind) continue;
    lineage_.forgiven[name] = cluster.joined.last_seen;
    end_session(cluster, "it starts afresh after `tutti recover`");
  }
}

void Federation::send(const std::string& cluster, peer::ToAgent message, std::size_t payload) {
  Cluster& target = at(cluster);
  if (target.is_reachable()) post(target, std::move(message), payload, Pace::at_once);
}

void Federation::post(Cluster& cluster, peer::ToAgent message, std::size_t payload, Pace pace) {
  cluster.awaits_batch =
      pace == Pace::with_others && (cluster.awaits_batch || !cluster.session->has_unsent());
  if (cluster.awaits_batch) join_batch();
  cluster.session->send(std::move(message), payload);
}

std::vector<Cluster*> Federation::tick() {
  const Instant now = journal_.now;
  const bool stalled = now > std::exchange(expected_back_, never) + timing_.down_after;
  for (auto& [name, cluster] : clusters_) {
    if (stalled) cluster.watched_since = now;
    if (timing_.heartbeat > Millis{0} && now >= cluster.last_heard + timing_.down_after) {
      end_session(cluster, "its agent is silent");
    }
    const bool caught_up = cluster.lagging_until != Instant{} && !cluster.is_lagging(now);
    if (caught_up) cluster.lagging_until = {};
    const bool was_up = std::exchange(cluster.up, cluster.is_fit(timing_));
    if (was_up && !cluster.up) journal_.warn(name, "down: " + cluster.why_down(timing_));
    if (!was_up && cluster.up) journal_.log.push_back({LogLine::Level::info, {}, name, "up"});
    if (was_up != cluster.up || caught_up) changed_.push_back(&cluster);
  }
  while (const auto ticket = round_timers_.pop_due(now)) review_round(*ticket);
  return std::exchange(changed_, {});
}

Federation::Frames Federation::flush(Instant& wake) {
  const bool batch_is_due = is_batch_due();
  if (batch_is_due) batch_due_ = never;
  wake = std::min({wake, round_timers_.next(), batch_due_});
  for (auto& [name, cluster] : clusters_) {
    if (batch_is_due) cluster.awaits_batch = false;
    if (!cluster.session || cluster.awaits_batch) continue;
    for (auto& frame : cluster.session->flush(journal_.now, timing_.heartbeat, lineage_.current())) {
      frames_.emplace_back(name, std::move(frame));
    }
    wake = std::min(wake, cluster.session->next_heartbeat(timing_.heartbeat));
  }
  expected_back_ = wake;
  return std::exchange(frames_, {});
}

}  // namespace tutti::broker

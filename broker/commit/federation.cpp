#include "broker/commit/federation.hpp"

#include <algorithm>

namespace tutti::broker {
namespace {

// A cluster that is late twice running stays out of the queue's order for this many times the patience.
constexpr int lag_penalty = 10;
constexpr Millis longest_batch{100};

// An agent draws its first nonce at random, and counts up from it.
bool same_process(std::optional<std::uint64_t> earlier, std::uint64_t nonce) {
  return earlier && nonce - *earlier < (std::uint64_t{1} << 24);
}

std::size_t payload_of(const peer::ToAgent& message) {
  constexpr std::size_t key_bytes = 32;
  std::size_t bytes = 0;
  const auto add = [&](const std::vector<Demand>& demands, std::size_t keys) {
    for (const Demand& demand : demands) bytes += weight_of(demand.request);
    bytes += keys * key_bytes;
  };
  if (const auto* hold = std::get_if<peer::Hold>(&message))
    add(hold->terms.demands, hold->may_displace.size());
  if (const auto* search = std::get_if<peer::FindVictims>(&message))
    add(search->demands, 3 * search->candidates.size());
  if (const auto* probe = std::get_if<peer::Probe>(&message)) {
    for (const peer::Question& question : probe->questions) add(question.demands, 0);
    add({}, probe->replaces.size());
  }
  return bytes;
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
  return hello.last_seen == peer::Mark{} || same_process(cluster.rival_nonce, hello.nonce);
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
                        peer::Welcome{hello.nonce, cluster.invitation->behind});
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

void Federation::join_batch() { batch_due_ = std::min(batch_due_, journal_.now + longest_batch); }

void Federation::gather(std::vector<Question> questions, Millis timeout, std::function<void(Answers)> done,
                        Pace pace) {
  const Ticket ticket = last_ticket_ = successor(last_ticket_);
  const Instant now = journal_.now;
  Round round{.answers = Answers(questions.size()),
              .began = now,
              .deadline = now + timeout,
              .pace = pace,
              .done = std::move(done)};
  for (auto& [cluster, message] : questions) {
    round.awaited.push_back(cluster->session ? cluster : nullptr);
    if (!cluster->session) continue;
    std::visit(
        [&](auto& question) {
          if constexpr (requires { question.ticket; }) question.ticket = ticket;
        },
        message);
    round.plans =
        !std::holds_alternative<peer::Relay>(message) && !std::holds_alternative<peer::Extend>(message);
    const std::size_t payload = payload_of(message);
    post(*cluster, std::move(message), payload, pace);
    ++round.outstanding;
  }
  if (round.is_pressing()) ++pressing_rounds_;
  round_timers_.set(ticket, round.outstanding == 0 ? now : now + std::min(timeout, timing_.patience));
  rounds_.emplace(ticket, std::move(round));
}

void Federation::take_answer(Cluster& cluster, Ticket ticket, peer::ToBroker answer) {
  const auto found = rounds_.find(ticket);
  if (found == rounds_.end()) return note_answer_time(cluster, std::nullopt);
  Round& round = found->second;
  const auto awaited = std::ranges::find(round.awaited, &cluster);
  if (awaited == round.awaited.end()) return;
  if (round.is_pressing()) note_answer_time(cluster, journal_.now - round.began);
  *awaited = nullptr;
  round.answers[awaited - round.awaited.begin()] = std::move(answer);
  if (--round.outstanding > 0) return;
  if (round.pace == Pace::at_once) return finish_round(ticket);
  round_timers_.cancel(ticket);
  answered_.push_back(ticket);
  join_batch();
}

// `taken` is unknown for the answer to a round that has been given up.
void Federation::note_answer_time(Cluster& cluster, std::optional<Millis> taken) {
  if (taken) cluster.round_trip = (3 * cluster.round_trip + std::min(*taken, 2 * timing_.patience)) / 4;
  const bool late = !taken || *taken >= timing_.patience;
  const bool late_again = std::exchange(cluster.answered_late, late) && late;
  if (!cluster.is_lagging(journal_.now)) return;
  cluster.lagging_until = late_again ? journal_.now + lag_penalty * timing_.patience : journal_.now;
}

void Federation::review_round(Ticket ticket) {
  Round& round = rounds_.at(ticket);
  if (round.plans && journal_.now - round.began >= timing_.patience) {
    for (Cluster* cluster : round.awaited) {
      if (cluster != nullptr) cluster->lagging_until = journal_.now + lag_penalty * timing_.patience;
    }
  }
  if (round.outstanding > 0 && journal_.now < round.deadline)
    return round_timers_.set(ticket, round.deadline);
  finish_round(ticket);
}

void Federation::finish_round(Ticket ticket) {
  round_timers_.cancel(ticket);
  const auto finished = rounds_.extract(ticket);
  if (finished.mapped().is_pressing()) --pressing_rounds_;
  finished.mapped().done(std::move(finished.mapped().answers));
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

bool Federation::finish_batch() {
  if (answered_.empty() || !is_batch_due()) return false;
  for (const Ticket ticket : std::exchange(answered_, {})) finish_round(ticket);
  return true;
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

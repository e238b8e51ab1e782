// Rounds of questions to several clusters at once: their answers, their time-outs and their batches.
#include <algorithm>

#include "broker/clusters/federation.hpp"
#include "broker/placement/search_request.hpp"
#include "core/model/variant.hpp"

namespace tutti::broker {
namespace {

// A cluster that is overdue counts as lagging for this many times Timing::patience. An answer ends that at
// once, unless it is the second late answer in a row. Other jobs do not wait for jobs that need a lagging
// cluster.
constexpr int lag_penalty = 10;

constexpr Millis longest_batch{100};

// About how many bytes of a question depend on what users wrote.
std::size_t payload_of(const peer::ToAgent& message) {
  constexpr std::size_t key_bytes = 32;
  std::size_t bytes = 0;
  const auto add = [&](const std::vector<Demand>& demands, std::size_t keys) {
    for (const Demand& demand : demands) bytes += estimated_bytes(demand.request);
    bytes += keys * key_bytes;
  };
  if (const auto* hold = std::get_if<peer::Hold>(&message))
    add(hold->request.demands, hold->may_displace.size());
  if (const auto* search = std::get_if<peer::FindVictims>(&message))
    add(search->demands, 3 * search->candidates.size());
  if (const auto* probe = std::get_if<peer::Probe>(&message)) {
    for (const peer::Question& question : probe->questions) add(question.demands, 0);
    add({}, probe->replaces.size());
  }
  return bytes;
}

}  // namespace

void Federation::join_batch() { batch_due_ = std::min(batch_due_, clock_.now() + longest_batch); }

void Federation::ask(std::vector<AddressedMessage> questions, Millis timeout,
                     std::function<void(Answers)> done, Urgency urgency) {
  const Ticket ticket = last_ticket_ = successor(last_ticket_);
  const Instant now = clock_.now();
  Round round{.answers = Answers(questions.size()),
              .began = now,
              .deadline = now + timeout,
              .urgency = urgency,
              .done = std::move(done)};
  for (auto& [addressee, message] : questions) {
    Cluster& cluster = writable(*addressee);
    round.awaited.push_back(cluster.session ? &cluster : nullptr);
    if (!cluster.session) continue;
    std::visit(
        [&](auto& question) {
          if constexpr (requires { question.ticket; }) question.ticket = ticket;
        },
        message);
    round.is_for_planning = !holds_one_of<peer::Relay, peer::Extend>(message);
    const std::size_t payload = payload_of(message);
    post(cluster, std::move(message), payload, urgency);
    ++round.outstanding;
  }
  if (round.is_pressing()) ++pressing_rounds_;
  round_timers_.set(ticket, round.outstanding == 0 ? now : now + std::min(timeout, timing_.patience));
  rounds_.emplace(ticket, std::move(round));
}

void Federation::take_answer(const Cluster& sender, Ticket ticket, peer::ToBroker answer) {
  Cluster& cluster = writable(sender);
  const auto found = rounds_.find(ticket);
  if (found == rounds_.end()) return note_punctuality(cluster, true);
  Round& round = found->second;
  const auto awaited = std::ranges::find(round.awaited, &cluster);
  if (awaited == round.awaited.end()) return;

  const Millis taken = clock_.now() - round.began;
  // A question that waited for a batch says nothing of the round trip.
  if (round.is_pressing())
    cluster.round_trip = (3 * cluster.round_trip + std::min(taken, 2 * timing_.patience)) / 4;
  if (round.is_for_planning) note_punctuality(cluster, taken >= timing_.patience);

  *awaited = nullptr;
  round.answers[awaited - round.awaited.begin()] = std::move(answer);
  if (--round.outstanding > 0) return;
  if (round.urgency == Urgency::at_once) return finish_round(ticket);
  round_timers_.cancel(ticket);
  answered_.push_back(ticket);
  join_batch();
}

void Federation::note_punctuality(Cluster& cluster, bool late) {
  const Instant now = clock_.now();
  const bool late_again = std::exchange(cluster.answered_late, late) && late;
  if (!cluster.is_lagging(now)) return;
  cluster.lagging_until = late_again ? now + lag_penalty * timing_.patience : now;
}

// A round's timer goes off twice: after the patience, to mark the slow clusters, and at the round's deadline.
void Federation::check_overdue_round(Ticket ticket) {
  const Instant now = clock_.now();
  Round& round = rounds_.at(ticket);
  if (round.is_for_planning && now - round.began >= timing_.patience) {
    for (Cluster* cluster : round.awaited) {
      if (cluster != nullptr) cluster->lagging_until = now + lag_penalty * timing_.patience;
    }
  }
  if (round.outstanding > 0 && now < round.deadline) return round_timers_.set(ticket, round.deadline);
  finish_round(ticket);
}

void Federation::finish_round(Ticket ticket) {
  round_timers_.cancel(ticket);
  const auto finished = rounds_.extract(ticket);
  if (finished.mapped().is_pressing()) --pressing_rounds_;
  finished.mapped().done(std::move(finished.mapped().answers));
}

bool Federation::finish_batch() {
  if (answered_.empty() || !is_batch_due()) return false;
  for (const Ticket ticket : std::exchange(answered_, {})) finish_round(ticket);
  return true;
}

}  // namespace tutti::broker

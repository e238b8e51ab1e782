// All of the broker's clusters: who is there, their sessions (federation.cpp), and asking several of them a
// question at once (rounds.cpp).
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/clusters/clock.hpp"
#include "broker/clusters/cluster.hpp"
#include "core/model/record.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

class Federation {
 public:
  struct AddressedMessage {
    const Cluster* cluster = nullptr;
    peer::ToAgent message;  // its ticket is filled in when it is sent
  };

  // In the order of the questions. An answer is empty if its cluster did not give it in time.
  using Answers = std::vector<std::optional<peer::ToBroker>>;

  // A round that no other job waits on can be `batched` while other jobs are being probed for: its questions
  // leave with the next frame to their cluster, and its answers are handled together with those of other such
  // rounds. One write to each disk then serves many jobs.
  enum class Urgency { at_once, batched };

  using Frames = std::vector<std::pair<std::string, peer::BrokerFrame>>;

  Federation(const Clock& clock, const Timing& timing, StoreHistory& history, std::vector<LogLine>& log,
             std::uint64_t seed)
      : clock_(clock), timing_(timing), history_(history), log_(log), last_session_(seed) {}

  // Who is there. A cluster is never removed, even once its key is revoked, so pointers to it stay valid.

  void enroll_only(const std::vector<std::string>& names);
  // Makes a cluster known to at(), without enrolling it.
  // A stored job may name one that has since been revoked.
  void remember(const std::string& name);

  [[nodiscard]] const std::map<std::string, Cluster>& clusters() const { return clusters_; }
  [[nodiscard]] const Cluster& at(const std::string& name) const { return clusters_.at(name); }
  // Null unless the cluster is enrolled.
  [[nodiscard]] const Cluster* find(const std::string& name) const;
  // True just after the broker has started, while an agent that may be running has yet to connect.
  [[nodiscard]] bool is_awaiting_agents() const;
  // When the broker started, or last went on after its process had been stopped or starved.
  [[nodiscard]] Instant resumed_at() const;
  // Whether the cluster may be down only because the broker has been away.
  [[nodiscard]] bool is_rejoining(const Cluster& cluster) const;

  // What agents say.

  // Returns the messages to act on, which are none if the frame is from another session or out of order.
  std::vector<peer::ToBroker> receive(const Cluster& sender, peer::AgentFrame frame);
  void take_answer(const Cluster& sender, Ticket ticket, peer::ToBroker answer);
  void set_inventory(const Cluster& sender, peer::Inventory inventory);
  void set_vacancy(const Cluster& sender, Vacancy vacancy);

  // What the broker says.

  // The message is dropped if the cluster is not reachable: its next session begins by comparing bookings.
  // `payload` counts the bytes of users' text in the message.
  void send(const std::string& cluster, peer::ToAgent message, std::size_t payload = 0);

  // Puts one round of questions. `done` is called exactly once, and never from within this call.
  void ask(std::vector<AddressedMessage> questions, Millis timeout, std::function<void(Answers)> done,
           Urgency urgency = Urgency::at_once);

  // The engine's step.

  // Ends silent sessions and overdue rounds. Returns the clusters that came up, went down or stopped lagging.
  std::vector<const Cluster*> tick();
  [[nodiscard]] bool has_rounds_due() const { return round_timers_.next() <= clock_.now(); }
  // Handles the batched rounds that have been answered, if their time has come, and says whether there were
  // any. Call it once no more probes are about to be sent.
  bool finish_batch();
  // Sees that the next flush() tells at least one agent of the store's position.
  void announce_position();
  // Returns the frames to send, and lowers `wake` to when tick() is next needed.
  Frames flush(Instant& wake);

  // Recovery from a backup.

  // Whether an agent has reported a position of this store that the store does not have.
  [[nodiscard]] bool has_met_lost_history() const { return met_lost_history_; }
  void end_all_sessions(const std::string& why);
  // From now on the positions that agents have reported count as known, and those agents join afresh.
  void accept_reported_positions();

 private:
  // One question to each of several clusters.
  struct Round {
    std::vector<Cluster*> awaited;  // an entry is null once its cluster has answered, or was given up on
    Answers answers;
    std::size_t outstanding = 0;
    Instant began{};
    Instant deadline{};
    bool is_for_planning = false;  // so its delay holds other jobs up
    Urgency urgency = Urgency::at_once;
    std::function<void(Answers)> done;

    [[nodiscard]] bool is_pressing() const { return is_for_planning && urgency == Urgency::at_once; }
  };

  Cluster& writable(const Cluster& cluster) { return *by_index_[cluster.index]; }
  void warn(const Cluster& cluster, std::string text);

  [[nodiscard]] bool has_stalled_for(Millis time) const { return clock_.now() > next_tick_due_ + time; }

  void offer_session(Cluster& cluster, const peer::Hello& hello);
  [[nodiscard]] bool is_duplicate_agent(const Cluster& cluster, const peer::Hello& hello) const;
  void detect_duplicate_agent(Cluster& cluster);
  void reply_outside_session(const Cluster& cluster, std::uint64_t session, peer::ToAgent message);
  void end_session(Cluster& cluster, const std::string& why);
  void post(Cluster& cluster, peer::ToAgent message, std::size_t payload, Urgency urgency);

  void note_punctuality(Cluster& cluster, bool late);
  void check_overdue_round(Ticket ticket);
  void finish_round(Ticket ticket);
  void join_batch();
  [[nodiscard]] bool is_batch_due() const { return pressing_rounds_ == 0 || clock_.now() >= batch_due_; }

  const Clock& clock_;
  const Timing& timing_;
  StoreHistory& history_;
  std::vector<LogLine>& log_;

  std::map<std::string, Cluster> clusters_;
  std::vector<Cluster*> by_index_;
  std::uint64_t last_session_;
  bool met_lost_history_ = false;
  Instant next_tick_due_ = never;      // a tick that comes much later shows that the broker itself stalled
  std::optional<Instant> resumed_at_;  // set by the first tick
  std::vector<const Cluster*> changed_;
  Frames frames_;

  Ticket last_ticket_{};
  std::map<Ticket, Round> rounds_;
  Timers<Ticket> round_timers_;
  std::size_t pressing_rounds_ = 0;
  std::vector<Ticket> answered_;  // batched rounds that have all their answers
  Instant batch_due_ = never;
};

// The answer, if there is one and it is of the kind that was asked for.
template <class Message>
Message* answer_as(std::optional<peer::ToBroker>& answer) {
  return answer ? std::get_if<Message>(&*answer) : nullptr;
}

}  // namespace tutti::broker

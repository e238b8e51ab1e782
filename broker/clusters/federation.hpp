// The clusters, their sessions, and rounds of questions put to several of them at once (rounds.cpp).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/clusters/cluster.hpp"
#include "broker/jobs/journal.hpp"
#include "core/model/timers.hpp"

namespace tutti::broker {

class Federation {
 public:
  struct Question {
    Cluster* cluster = nullptr;
    peer::ToAgent message;  // gets the round's ticket
  };

  // In the order of the questions. One is empty if its cluster did not answer in time.
  using Answers = std::vector<std::optional<peer::ToBroker>>;
  // While other jobs are being probed for, a round that none of them waits on can go `with_others`: its
  // questions leave with the next frame to their cluster, and its answers are taken up in a batch. One write
  // to each disk then serves many jobs.
  enum class Pace { at_once, with_others };
  using Frames = std::vector<std::pair<std::string, peer::BrokerFrame>>;

  Federation(const Timing& timing, Lineage& lineage, Journal& journal, std::uint64_t seed)
      : timing_(timing), lineage_(lineage), journal_(journal), last_session_(seed) {}

  // A cluster stays here once revoked, so pointers to it stay good.
  void enroll_only(const std::vector<std::string>& names);
  [[nodiscard]] std::map<std::string, Cluster>& clusters() { return clusters_; }
  [[nodiscard]] const std::map<std::string, Cluster>& clusters() const { return clusters_; }
  [[nodiscard]] Cluster* find(const std::string& name);

  // For one that a stored plan names, whether or not it is still enrolled.
  Cluster& at(const std::string& name);

  // The messages to act on: none from another session, or out of order.
  std::vector<peer::ToBroker> admit(Cluster& cluster, peer::AgentFrame frame);
  void take_answer(Cluster& cluster, Ticket ticket, peer::ToBroker answer);

  // Dropped if the cluster is not reachable: its next session begins by settling the difference.
  void send(const std::string& cluster, peer::ToAgent message, std::size_t payload = 0);

  // `done` is called once, and never from within this call.
  void gather(std::vector<Question> questions, Millis timeout, std::function<void(Answers)> done,
              Pace pace = Pace::at_once);

  void end_session(Cluster& cluster, const std::string& why);

  // Ends silent sessions and overdue rounds. Returns the clusters that have come up, gone down or caught up.
  std::vector<Cluster*> tick();

  [[nodiscard]] bool has_rounds_due() const { return round_timers_.next() <= journal_.now; }
  // Call once no more probes are about to be sent. Returns whether it finished any round.
  bool finish_batch();

  // The broker has only just started, and an agent that may be running has yet to find it.
  [[nodiscard]] bool is_assembling() const;

  [[nodiscard]] bool has_met_lost_history() const { return met_lost_history_; }
  void forgive_all();

  Frames flush(Instant& wake);

 private:
  struct Round {
    std::vector<Cluster*> awaited;  // null once answered, or given up on
    Answers answers;
    std::size_t outstanding = 0;
    Instant began{};
    Instant deadline{};
    bool plans = false;  // its delay holds other jobs up
    Pace pace = Pace::at_once;
    std::function<void(Answers)> done;

    [[nodiscard]] bool is_pressing() const { return plans && pace == Pace::at_once; }
  };

  void invite(Cluster& cluster, const peer::Hello& hello);
  [[nodiscard]] bool is_rival(const Cluster& cluster, const peer::Hello& hello) const;
  void note_succession(Cluster& cluster);
  void reply_outside_session(const Cluster& cluster, std::uint64_t session, peer::ToAgent message);
  void note_punctuality(Cluster& cluster, bool late);
  void review_round(Ticket ticket);
  void finish_round(Ticket ticket);
  void post(Cluster& cluster, peer::ToAgent message, std::size_t payload, Pace pace);
  void join_batch();
  [[nodiscard]] bool is_batch_due() const { return pressing_rounds_ == 0 || journal_.now >= batch_due_; }

  const Timing& timing_;
  Lineage& lineage_;
  Journal& journal_;
  std::map<std::string, Cluster> clusters_;
  std::uint64_t last_session_;
  bool met_lost_history_ = false;
  Instant expected_back_ = never;
  std::vector<Cluster*> changed_;
  Frames frames_;

  Ticket last_ticket_{};
  std::map<Ticket, Round> rounds_;
  Timers<Ticket> round_timers_;
  std::size_t pressing_rounds_ = 0;  // those that plan, at once
  std::vector<Ticket> answered_;     // rounds that wait for the batch
  Instant batch_due_ = never;
};

// The answer, if there is one and it is of the kind asked for.
template <class Message>
Message* answer_as(std::optional<peer::ToBroker>& answer) {
  return answer ? std::get_if<Message>(&*answer) : nullptr;
}

}  // namespace tutti::broker

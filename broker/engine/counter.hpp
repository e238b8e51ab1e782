// Where users' requests are checked and answered.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>

#include "broker/engine/engine.hpp"
#include "broker/engine/recovery.hpp"
#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

class Counter {
 public:
  Counter(World& world, Scheduler& scheduler, Recovery& recovery)
      : world_(world), scheduler_(scheduler), recovery_(recovery) {}

  void serve(Caller caller, client::Request request);

  // Rebuilds the stream of events from the jobs' histories.
  void recall_events();

  // Takes in a step's events, and answers those who were waiting for them or have waited long enough.
  Instant publish(const std::vector<Event>& events);

 private:
  struct Call {
    Caller caller;
    ReplyTo to;
  };
  struct Poll {
    ReplyTo to;
    Instant deadline{};
    std::function<std::optional<client::ReplyBody>(bool last_chance)> answer;
  };

  void on(const Call& call, client::Submit request);
  void on(const Call& call, client::FindWindows request);
  void on(const Call& call, const client::ListJobs& request);
  void on(const Call& call, const client::Show& request);
  void on(const Call& call, const client::Cancel& request);
  void on(const Call& call, const client::SetPriority& request);
  void on(const Call& call, const client::Update& request);
  void on(const Call& call, const client::ReadLog& request);
  void on(const Call& call, const client::ListClusters& request);
  void on(const Call& call, const client::ListBookings& request);
  void on(const Call& call, const client::Drain& request);
  void on(const Call& call, const client::Resume& request);
  void on(const Call& call, const client::ShowPolicy& request);
  void on(const Call& call, const client::ShowUsage& request);
  void on(const Call& call, const client::ReadEvents& request);
  void on(const Call& call, const client::Recover& request);

  // Each refuses the call if it returns nothing, or false.
  Tracked* known_job(const Call& call, JobId id);
  Tracked* own_job(const Call& call, JobId id);
  Tracked* own_unfinished_job(const Call& call, JobId id);
  bool is_administrator(const Call& call);

  void relay(const Call& call, const std::string& cluster, peer::Relay relay,
             std::function<void(client::Log&)> amend = {});
  void poll(const Call& call, decltype(Poll::answer) answer);
  [[nodiscard]] client::ReplyBody shown(JobId id) const;
  [[nodiscard]] client::Events events_after(std::optional<std::int64_t> cursor) const;

  World& world_;
  Scheduler& scheduler_;
  Recovery& recovery_;
  std::list<Poll> polls_;  // in order of their deadlines
  std::deque<Event> events_;
};

}  // namespace tutti::broker

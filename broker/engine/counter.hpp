// Where users' requests are checked and answered.
#pragma once

#include <functional>

#include "broker/engine/engine.hpp"
#include "broker/engine/feed.hpp"
#include "broker/engine/recovery.hpp"
#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

class Counter {
 public:
  Counter(World& world, Scheduler& scheduler, Recovery& recovery, Feed& feed)
      : world_(world), scheduler_(scheduler), recovery_(recovery), feed_(feed) {}

  void serve(Caller caller, client::Request request);

 private:
  struct Call {
    Caller caller;
    ReplyTo to;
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
  [[nodiscard]] client::ReplyBody shown(JobId id) const;

  World& world_;
  Scheduler& scheduler_;
  Recovery& recovery_;
  Feed& feed_;
};

}  // namespace tutti::broker

// Where every message of an agent comes in, and is passed to the piece that it concerns.
#pragma once

#include "broker/engine/recovery.hpp"
#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/scheduler.hpp"

namespace tutti::broker {

class AgentMessageHandler {
 public:
  AgentMessageHandler(const Policy& policy, Federation& federation, JobTable& jobs, Lifecycle& lifecycle,
                      Scheduler& scheduler, Recovery& recovery)
      : policy_(policy),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        scheduler_(scheduler),
        recovery_(recovery) {}

  void handle(const Cluster& sender, peer::ToBroker message);

 private:
  void on(const Cluster& sender, peer::Report report);
  void on(const Cluster& sender, const peer::BookingStatus& status);
  void on(const Cluster& sender, peer::TransferStatus status);
  void on(const Cluster& sender, peer::Inventory inventory);
  void on(const Cluster& sender, peer::FreeResources free);

  JobEntry* job_that_wants(const Cluster& cluster, BookingKey booking);

  const Policy& policy_;
  Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  Scheduler& scheduler_;
  Recovery& recovery_;
};

}  // namespace tutti::broker

// Requests that only agents can answer: logs, bookings, `drain` and `resume`.
// The caller has checked the user's right.
#pragma once

#include <functional>
#include <string>

#include "broker/clusters/federation.hpp"
#include "broker/engine/call.hpp"
#include "broker/jobs/job.hpp"

namespace tutti::broker {

class AgentRelay {
 public:
  AgentRelay(const Clock& clock, const Timing& timing, Federation& federation)
      : clock_(clock), timing_(timing), federation_(federation) {}

  // Passes the request to one cluster's agent, and the agent's reply back.
  void forward(const Call& call, const std::string& cluster, peer::Relay relay);

  void read_log(const Call& call, const Job& job, const client::ReadLog& request);
  void list_bookings(const Call& call, const client::ListBookings& request);

 private:
  const Clock& clock_;
  const Timing& timing_;
  Federation& federation_;
};

}  // namespace tutti::broker

// Asserts the promise after every step, from what sites really do and what the broker really stores.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/jobs/job.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

// Every check throws Violation.
class Auditor {
 public:
  explicit Auditor(Testbed& testbed);

  // Its submitter has been told its id.
  void check_stored(JobId id) const;

  // Once every job has finished and the agents have been told.
  void check_nothing_left() const;

  [[nodiscard]] const std::map<JobId, broker::Job>& jobs() const { return jobs_; }

 private:
  void hear(const AgentHost& agent, const peer::BrokerFrame& frame);
  void hear(const AgentHost& agent, const peer::AgentFrame& frame);
  void see_writes(const std::vector<Record>& writes);

  static void check_booked_once(const AgentHost& agent);
  static void check_runs_alone(const AgentHost& agent, const Site::SiteBooking& holding, std::size_t part);
  void check_barrier(const agent::BookingSpec& contract, std::size_t part) const;
  void check_runs_once(const agent::BookingSpec& contract, std::size_t part);
  static void check_one_ending(const broker::Job& before, const broker::Job& after);
  void check_preemption(const broker::Job& victim) const;
  void check_limits(const broker::Job& job) const;
  void check_links(const broker::Job& job) const;

  Testbed& testbed_;
  std::map<JobId, broker::Job> jobs_;
  std::map<std::pair<std::string, Ticket>, BookingKey> holds_asked_;
  std::set<std::pair<BookingKey, std::string>> held_;                 // and where
  std::set<std::tuple<BookingKey, std::string, std::size_t>> ready_;  // where, and which of its parts there
  std::map<JobId, std::set<std::pair<Attempt, std::string>>> runs_;
};

}  // namespace tutti::testbed

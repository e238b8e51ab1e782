// Checks the promise in docs/protocol.md, and the rules on limits and preemption, while a testbed runs. The
// auditor relies only on what the sites really do, on the frames, and on what the broker really stores.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "broker/jobs/job.hpp"
#include "tests/testbed/testbed.hpp"

namespace tutti::testbed {

// An auditor installs itself in the testbed's hooks. Every check throws Violation if it fails.
class Auditor {
 public:
  explicit Auditor(Testbed& testbed);

  // Call when a submitter has been told that this job was accepted.
  void check_stored(JobId id) const;

  // Checks that no site or agent keeps a booking, nor the broker a description of a job that it has
  // forgotten. Call once every job has finished and the agents have been told.
  void check_nothing_left() const;

  // Every job, as the broker last stored it.
  [[nodiscard]] const std::map<JobId, broker::Job>& jobs() const { return jobs_; }
  [[nodiscard]] const broker::JobArrays& arrays() const { return arrays_; }

 private:
  void observe(const AgentHost& agent, const peer::BrokerFrame& frame);
  void observe(const AgentHost& agent, const peer::AgentFrame& frame);
  void observe_writes(const std::vector<Record>& writes);

  // Placeholders that are sent again get a new attempt number, within the same plan.
  [[nodiscard]] BookingKey plan_key(BookingKey booking) const;

  static void check_booked_once(const AgentHost& agent);
  static void check_runs_alone(const AgentHost& agent, const SimulatedSite::SiteBooking& booking,
                               std::size_t part);
  void check_barrier(const agent::BookingSpec& spec, std::size_t part) const;
  void check_inputs(JobId id) const;
  void check_outputs_are_saved() const;
  void check_dependencies(JobId id) const;
  [[nodiscard]] std::vector<JobState> states_awaited(const broker::Job& job,
                                                     const Dependency& dependency) const;
  void check_throttle(const broker::JobArray& array) const;
  static void check_restarts_and_end(const broker::Job& job);
  void check_runs_once(const agent::BookingSpec& spec, std::size_t part);
  static void check_one_ending(const broker::Job& before, const broker::Job& after);
  // There is no preemptor if the victim was preempted to meet a limit that was lowered.
  void check_preemption(const broker::Job& victim, std::optional<JobId> preemptor_id) const;
  void check_limits(const broker::Job& job) const;
  void check_links(const broker::Job& job) const;

  Testbed& testbed_;
  std::map<JobId, broker::Job> jobs_;
  broker::JobArrays arrays_;
  std::map<std::pair<std::string, Ticket>, BookingKey> requested_holds_;  // by cluster and ticket
  std::set<std::pair<BookingKey, std::string>> granted_holds_;            // each with its cluster
  std::map<BookingKey, Attempt> plan_of_;
  // Each part that was reported ready: its booking, its cluster, and its index among the booking's parts.
  std::set<std::tuple<BookingKey, std::string, std::size_t>> ready_parts_;
  std::map<JobId, std::set<std::pair<Attempt, std::string>>> runs_;  // the parts that have started, by name
};

}  // namespace tutti::testbed

// One look at one job: probe, choose a start, hold everywhere, and then decide or let go.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "broker/engine/evictions.hpp"
#include "broker/engine/surveyor.hpp"
#include "broker/engine/waiting_line.hpp"

namespace tutti::broker {

class Planner {
 public:
  Planner(World& world, WaitingLine& line, Evictions& evictions)
      : world_(world), line_(line), evictions_(evictions) {}

  // The trial is over on return if no cluster had to be asked.
  void begin(Tracked& job, Aim aim, std::vector<Cluster*> clusters);

  // Lets go of whatever the trial holds.
  void call_off(Tracked& job);

  [[nodiscard]] const std::map<JobId, Tracked*>& trials() const { return trials_; }

  // Reservations, counting those that trials are about to make or give up.
  [[nodiscard]] std::int64_t places_taken() const { return std::ssize(line_.at(Place::reserved)) + places_; }

  // Keeps track of which job gathers placeholders on each cluster.
  void note_gatherer(const Tracked& job);

 private:
  void survey(Tracked& job);
  void choose(Tracked& job, const WindowSearch& survey);
  void find_no_place(Tracked& job, const SearchResult& findings);
  void gather_placeholders(Tracked& job, Plan draft, const Placement& layout);
  void vet_late(Tracked& job);
  void top_up(Tracked& job);
  void preempt(Tracked& job);

  void hold(Tracked& job, Plan draft);
  bool claim(Tracked& job, const Plan& draft);
  void hear_holds(Tracked& job, const std::vector<std::uint64_t>& sessions, Federation::Answers answers);
  void decide(Tracked& job);
  void try_again(Tracked& job, Reason reason);
  void wait(Tracked& job, Reason reason, Place place, Instant until = never);

  void set_places(Tracked& job, int places);
  void end(Tracked& job);
  void trim_reservations();

  World& world_;
  WaitingLine& line_;
  Evictions& evictions_;
  std::map<JobId, Tracked*> trials_;
  std::int64_t places_ = 0;
  std::map<std::string, JobId> gatherers_;
};

// Wraps a step of the job's present trial so that it does nothing once that trial is over.
template <class Step>
auto while_on_trial(Tracked& job, Step step) {
  return [&job, trial = std::weak_ptr{job.trial}, step = std::move(step)](auto&&... arguments) {
    if (!trial.expired() && job.is_waiting()) step(std::forward<decltype(arguments)>(arguments)...);
  };
}

// What to tell of a job whose reservation was one too many.
Reason reason_beyond_depth();

// What to tell of a job that is booked for later.
Reason reason_for_booking(const Plan& plan, std::vector<Blocker> blockers);

}  // namespace tutti::broker

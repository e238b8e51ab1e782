// Takes a job in, or says why it could never run.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "broker/engine/engine.hpp"
#include "broker/engine/scheduler.hpp"

namespace tutti::broker {

struct Vetting {
  std::optional<Reason> refusal;
  bool complete = false;  // every cluster that it may use was asked
  bool frugal = false;
  Size least;
};

// Applies the policy's defaults, and checks all that needs neither a cluster nor the clock.
std::optional<client::Refusal> check_description(World& world, const std::string& user, JobSpec& spec);
// Is it too late already for its start or its deadline?
std::optional<client::Refusal> check_times(const World& world, const JobSpec& spec);

// Would it fit the empty federation, within its limits? A silent cluster gets the benefit of the doubt.
void vet(World& world, const std::string& user, const std::shared_ptr<const JobSpec>& spec,
         std::function<void(Vetting)> done);

void submit(World& world, Scheduler& scheduler, const Caller& caller, const ReplyTo& to,
            client::Submit request);

void take_vetting(Job& job, const Vetting& vetting);

// A job that is only being asked about.
Job hypothetical(const std::string& user, std::shared_ptr<const JobSpec> spec, const Vetting& vetting);

}  // namespace tutti::broker

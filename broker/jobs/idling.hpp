// How long a job's placeholders have kept their nodes idle at the barrier, and how long they still may.
#pragma once

#include <optional>

#include "broker/clusters/federation.hpp"
#include "broker/jobs/job.hpp"

namespace tutti::broker {

// Since when the first of the booking's placeholders has idled, if any does.
std::optional<Instant> idle_since(const Plan& plan, const ClusterBooking& booking);

// Whether every placeholder of a gathering job is running, and waits at the barrier.
bool has_gathered(const Job& job);

// Over all the placeholders that the part, or the whole job, has had.
Millis time_idled(const Job& job, const PlannedPart& part, Instant now);
Millis time_idled(const Job& job, Instant now);

// What the plan's clusters need to start its other parts at all, once a placeholder idles.
Seconds shortest_wait(const Plan& plan, const Federation& federation);

// What is left of the job's idle budget, if it has one. It is never less than the shortest wait.
std::optional<Seconds> idle_allowance(const Job& job, const Plan& plan, const Federation& federation,
                                      Instant now);

// When the booking's placeholders must be given up, for the site's limit or the job's budget.
Instant idle_deadline(const Job& job, const ClusterBooking& booking, const Federation& federation,
                      Instant now);

// A site needs about this long to start a placeholder on nodes that are free.
inline constexpr Seconds placeholder_lead{10};

}  // namespace tutti::broker

#include "broker/jobs/job.hpp"

namespace tutti::broker {

Job Job::member_of(const std::shared_ptr<JobArray>& array, JobId id) {
  Job job;
  static_cast<FeasibilityFindings&>(job) = *array;
  job.id = id;
  job.user = array->user;
  job.submitted = array->submitted;
  job.priority = array->spec->priority;
  job.last_attempt = array->last_attempt;
  job.bytes_on_disk = array->bytes_on_disk;
  job.spec = array->spec;
  job.array = array;
  job.status_ = {Phase::queued, JobState::pending};
  return job;
}

Phase Job::phase_before_barrier() const {
  switch (plan_->kind) {
    case Plan::Kind::estimated:
      return Phase::gathering;
    case Plan::Kind::preempting:
      return Phase::preempting;
    case Plan::Kind::firm:
      return Phase::pinned;
    case Plan::Kind::movable:
      break;
  }
  return spec->start ? Phase::pinned : Phase::reserved;
}

peer::BookingRequest booking_request(const Job& job, const Plan& plan, const ClusterBooking& booking) {
  const JobShape shape{job.spec, plan.properties, job.smallest_nodes, plan.fewest_nodes};
  peer::BookingRequest request{
      {job.id, plan.attempt_of(booking)}, job.user, plan.start, plan.kept_from, {}, {}, booking.replaces};
  for (const PlannedPart& part : plan.parts) {
    if (part.cluster != booking.cluster) continue;
    request.parts.push_back(part.name);
    request.demands.push_back(shape.demand(part.part, booking.cluster, part.nodes, plan.duration));
  }
  return request;
}

}  // namespace tutti::broker

// Why a job is pending, or why it ended badly. Programs read these words in JSON; docs/policy.md lists them.
#pragma once

#include "core/model/open_enum.hpp"

namespace tutti {

enum class ReasonCode {
  // The job waits for resources, or for nodes or a cluster to come back.
  resources,
  drained,
  cluster_down,
  // The job waits for room under a limit.
  site_limit,
  queue_limit,
  bank_limit,
  user_limit,
  link,
  // The job does not qualify, until the policy or a cluster changes.
  queue,
  bank,
  user_refused,
  too_big,
  // The job waits for its turn to be planned.
  queued,
  queue_order,
  displaced,
  policy,
  // The job waits for a priority, another job or its time. `lead` is the notice that a site needs.
  held,
  dependency,
  not_before,
  start_time,
  lead,
  // The job cannot end by its deadline.
  deadline,
  // A hold reached its cluster after the start that it was for. Only the agent uses this; no job shows it.
  late,
  // The job waits in a site's own queue, or for the jobs that it preempts to stop.
  placeholders,
  site_pending,
  preempting,
  // The job's plan was lost, or the broker holds every job after a restore.
  booking_lost,
  missed_barrier,
  recovering,
  // The job has ended badly.
  part_failed,
  part_lost,
  time_limit,
  cancelled,
  preempted,
  cluster_lost,
  site_refused,
  start_missed,
  deadline_missed,
  restored,
  too_costly,  // searches for its place kept running out of their budget

  // The job waits for a reservation that its site grants.
  no_reservation,
  // Its files are on their way, or could not be carried.
  staging,

  // As many members of its array are booked as the array's '%' allows.
  array_limit,
};

constexpr auto words(ReasonCode) {
  return word_list("resources", "drained", "cluster-down", "site-limit", "queue-limit", "bank-limit",
                   "user-limit", "link", "queue", "bank", "user-refused", "too-big", "queued", "queue-order",
                   "displaced", "policy", "held", "dependency", "not-before", "start-time", "lead",
                   "deadline", "late", "placeholders", "site-pending", "preempting", "booking-lost",
                   "missed-barrier", "recovering", "part-failed", "part-lost", "time-limit", "cancelled",
                   "preempted", "cluster-lost", "site-refused", "start-missed", "deadline-missed", "restored",
                   "too-costly", "no-reservation", "staging", "array-limit");
}

}  // namespace tutti

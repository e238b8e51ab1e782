// The requests about clusters, usage and the timeline that a user's options stand for. Each function throws
// InputError.
#pragma once

#include <vector>

#include "core/command/command.hpp"
#include "core/report/timeline.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

// The operands of these two are a cluster, and perhaps its hosts.
client::Drain drain_of(const Arguments& arguments);
client::Resume resume_of(const Arguments& arguments);

std::vector<UsageView> read_usage(client::Requester& broker, const Arguments& arguments);

// Every cluster's bookings and load, with no span yet.
report::Timeline fetch_timeline(client::Requester& broker);
// The same for the options `start`, `end` and `cluster`, with the job's windows if there is a job.
report::Timeline read_timeline(client::Requester& broker, const Arguments& arguments,
                               std::optional<JobSpec> job);

}  // namespace tutti

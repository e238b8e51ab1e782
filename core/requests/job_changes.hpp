// Cancels or changes the jobs that a user has chosen, with one request for each.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "core/command/command.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

struct JobChanges {
  client::Done done;
  std::optional<client::Refusal> refusal;  // the first, if any job was refused
};

using RequestForJob = std::function<client::RequestBody(JobId)>;

// The broker's notes and refusals become notices, of which only the first few are passed on.
JobChanges change_each(client::Requester& broker, const std::vector<JobId>& ids,
                       const RequestForJob& request_for);

// With the option `dry-run`, it only lists the jobs as affected.
JobChanges cancel_jobs(client::Requester& broker, const Arguments& arguments);

// The job, or the unfinished members of the array. Throws RequestRefused if those have all ended.
std::vector<JobId> jobs_to_change(client::Requester& broker, std::string_view operand);

// These two throw InputError. The update has no job yet, and may change nothing.
int parse_priority(std::string_view text);
client::Update update_of(const Arguments& arguments);

}  // namespace tutti

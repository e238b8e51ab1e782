// What a job's view tells of its outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/protocol/streams.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

// The broker may keep a job's outputs for longer than the job.
std::optional<JobView> job_if_known(client::Requester& broker, JobId id);

// The events that say which outputs are missing.
std::vector<std::string> lacks_of_last_attempt(const JobView& job);

// For a user who has asked for the outputs of that job, or of one part of it, and got none.
std::string why_no_outputs(const std::optional<JobView>& job, JobId id, const std::string& part);

// Not every member of an array need have left outputs.
std::vector<JobId> those_with_outputs(const std::vector<JobView>& jobs, const stream::FilesInUse& stored);

}  // namespace tutti

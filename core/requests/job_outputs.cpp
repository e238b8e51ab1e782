#include "core/requests/job_outputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/part_names.hpp"
#include "core/model/text.hpp"

namespace tutti {

std::optional<JobView> job_if_known(client::Requester& broker, JobId id) {
  auto reply = broker.exchange(client::Show{id});
  auto* found = std::get_if<client::Jobs>(&reply);
  return found != nullptr ? std::optional{std::move(found->jobs.at(0))} : std::nullopt;
}

std::vector<std::string> lacks_of_last_attempt(const JobView& job) {
  std::vector<std::string> lacks;
  for (const Event& event : job.history) {
    if (event.state == JobState::starting) lacks.clear();
    if (event.lacks_outputs) lacks.push_back(event.text);
  }
  return lacks;
}

std::string why_no_outputs(const std::optional<JobView>& job, JobId id, const std::string& part) {
  if (!job) return fmt::format("there is no job {}", id);
  const auto is_named = [&](const PartView& each) { return is_share_of(each.name, part); };
  if (!part.empty() && std::ranges::none_of(job->parts, is_named))
    return fmt::format("job {} has no part {}", id, excerpt(part));
  if (!is_final(job->state))
    return fmt::format("job {0} is {1}, and has no outputs yet; `tutti wait {0}` waits for them", id,
                       to_word(job->state));
  if (const auto lacks = lacks_of_last_attempt(*job); !lacks.empty()) return lacks.back();
  if (!job->start) return fmt::format("job {} never ran, and so has no outputs", id);
  return fmt::format(
      "the broker has no outputs of job {}: it named none, or they have expired or been removed", id);
}

std::vector<JobId> those_with_outputs(const std::vector<JobView>& jobs, const stream::FilesInUse& stored) {
  std::vector<JobId> ids;
  for (const JobView& job : jobs) {
    if (std::ranges::binary_search(stored.outputs, job.id, {}, &stream::StoredOutputs::job))
      ids.push_back(job.id);
  }
  return ids;
}

}  // namespace tutti

// How a user chooses jobs: by ids, arrays, labels, name and state.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "core/command/command.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

// -l, --name and --state, followed by `more`.
std::vector<Option> selector_options(std::initializer_list<Option> more);
// For a command that acts on jobs, and so takes only the user's own unless it is given ids or one of these.
Option user_selector();
Option all_users_selector();

// "41", "41[]", "41[3,7-9]" or Slurm's "41_3". Throws InputError.
std::vector<client::JobReference> parse_job_references(std::string_view text);
// Nothing unless the text names members of an array, as in "41[3]" or "41[]".
std::vector<client::JobReference> members_named(std::string_view text);

// Narrows the filter to what a user searches for: an id, members of an array, or a piece of a name, a user or
// a label.
void add_search(client::ListJobs& filter, std::string_view text);

// A filter for the operands and the options above. Jobs that are named by their ids are chosen even if they
// have ended.
client::ListJobs job_filter(const Arguments& arguments, std::span<const std::string> operands);
// The same for a command that acts on jobs. Throws InputError if nothing says which.
client::ListJobs required_job_filter(const Arguments& arguments);
// The same for `jobs`, with its further options.
client::ListJobs listing_filter(const Arguments& arguments);
// Whether it chooses by nothing but plain ids.
bool names_only_ids(const client::ListJobs& filter);

// Reads page after page, until there are no more jobs or it has more than `wanted`. The result has all the
// pages.
client::Jobs read_jobs(client::Requester& broker, client::ListJobs filter,
                       std::int64_t wanted = std::numeric_limits<std::int64_t>::max());

// Brief views of the jobs. Throws RequestRefused if an id is unknown.
std::vector<JobView> select_jobs(client::Requester& broker, client::ListJobs filter);
// The same for one operand, which must stand for some job. A plain id is taken on trust.
std::vector<JobView> jobs_named(client::Requester& broker, std::string_view operand);
// Throws InputError if the operand stands for several.
JobId one_job_named(client::Requester& broker, std::string_view operand);
// What that job or array was submitted as.
JobSpec description_of(client::Requester& broker, std::string_view operand);

// "41[3]", or nothing for a job that is in no array.
std::string member_text(const JobView& job);
// "1 job", "200 jobs".
std::string jobs_text(std::size_t count);

}  // namespace tutti

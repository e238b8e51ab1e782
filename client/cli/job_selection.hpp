// How a command line chooses jobs: by ids, arrays, labels, name and state.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "client/session/broker_client.hpp"
#include "core/command/command.hpp"

namespace tutti::cli {

// -l, --name and --state, followed by `more`.
std::vector<Option> selector_options(std::initializer_list<Option> more);
// For a command that acts on jobs, and so takes only the user's own unless it is given ids or one of these.
Option user_selector();
Option all_users_selector();

// "41", "41[]", "41[3,7-9]" or Slurm's "41_3". Throws InputError.
std::vector<client::JobReference> parse_job_references(std::string_view text);

// A filter for the operands and the options above. Jobs that are named by their ids are chosen even if they
// have ended.
client::ListJobs job_filter(const Arguments& arguments, std::span<const std::string> operands);
// The same for a command that acts on jobs. Throws InputError if nothing says which.
client::ListJobs required_job_filter(const Arguments& arguments);
// Whether it chooses by nothing but plain ids.
bool names_only_ids(const client::ListJobs& filter);

// Reads page after page, until there are no more jobs or it has more than `wanted`. The result has all the
// pages.
client::Jobs read_jobs(client::BrokerClient& broker, client::ListJobs filter,
                       std::int64_t wanted = std::numeric_limits<std::int64_t>::max());

// Brief views of the jobs. Throws CommandError if an id is unknown.
std::vector<JobView> select_jobs(client::BrokerClient& broker, client::ListJobs filter);
// The same for one operand, which must stand for some job. A plain id is taken on trust.
std::vector<JobView> jobs_named(client::BrokerClient& broker, std::string_view operand);
// Throws InputError if the operand stands for several.
JobId one_job_named(client::BrokerClient& broker, std::string_view operand);
// The same for the first operand. It asks the broker only about a member that is named by its index.
JobId one_job_named(const Arguments& arguments);

// "41[3]", or nothing for a job that is in no array.
std::string member_text(const JobView& job);
// "1 job", "200 jobs".
std::string jobs_text(std::size_t count);

}  // namespace tutti::cli

// How a job reaches `submit`, `run`, `windows` and `timeline`: as a file, or as flags.
#pragma once

#include <string>
#include <vector>

#include "client/session/broker_client.hpp"
#include "core/command/command.hpp"
#include "core/formats/job_file.hpp"

namespace tutti::cli {

Option duration_flag();

// "-" is standard input. Tells the user the reader's notes.
JobFile load_job(const std::string& path, const JobContext& context);
JobContext job_context(const Arguments& arguments);

// A plain jobspec's queue and bank are the federation's where it has those names, and otherwise the site's.
JobSpec resolve_queue_and_bank(JobFile file, client::BrokerClient& broker);

// Each is the job file's key of the same name, but for a few that follow srun.
std::vector<Option> job_flags(bool with_parts, std::initializer_list<Option> more);

// Parses the flags of the parts after each ':' too. Options that are not the job's are added to `arguments`.
// A part without a command gets `fallback`, unless that is empty.
JobSpec job_of_flags(const Command& command, Arguments& arguments, const std::string& fallback = {});

bool has_part_flags(const Arguments& arguments);

}  // namespace tutti::cli

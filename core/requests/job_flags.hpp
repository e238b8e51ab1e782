// The options that describe a job, or change the one in a file.
#pragma once

#include <string>
#include <vector>

#include "core/command/command.hpp"
#include "core/formats/job_file.hpp"
#include "core/requests/requester.hpp"

namespace tutti {

Option duration_flag();

JobContext job_context(const Arguments& arguments);
PartOverrides part_overrides(const Arguments& arguments);

// A plain jobspec's `queue` and `bank` are first read as the site's partition and account. If the federation
// has a queue or a bank of that name, this function makes the job use that instead.
JobSpec resolve_queue_and_bank(JobFile file, client::Requester& broker);

// Whether a command's flags describe the parts of a job, or change those of a file.
enum class PartFlags { describe, change };

// Returns the flags that describe a job, followed by `more`. Each flag sets the job file's key of the same
// name, except for a few that follow srun.
std::vector<Option> job_flags(PartFlags parts, std::initializer_list<Option> more);

// Builds a job from a command line such as "-N 2 ./ocean : -n 16 ./ice". The options after each ':' are
// parsed here, and are also added to `arguments`, so that --json works anywhere. A part without a command
// runs `fallback`, unless that is empty.
JobSpec job_of_flags(const Command& command, Arguments& arguments, const std::string& fallback = {});

bool has_part_flags(const Arguments& arguments);
// Whether there is a flag for a part other than those that can change a file's parts.
bool sizes_a_part(const Arguments& arguments);

}  // namespace tutti

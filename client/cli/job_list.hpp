// The table of `tutti jobs`.
#pragma once

#include <vector>

#include "core/protocol/client.hpp"

namespace tutti::cli {

// An array that the broker has folded is one line, with the counts of `states`, or of all if there are none.
void print_job_table(const client::Jobs& found, const std::vector<JobState>& states = {});

}  // namespace tutti::cli

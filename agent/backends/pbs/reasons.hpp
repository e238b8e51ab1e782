// Turns PBS's errors, and its comments on jobs that wait, into kinds that the reconciler can act on.
#pragma once

#include <string_view>

#include "agent/backends/batch/site_error.hpp"
#include "agent/backends/batch/site_state.hpp"

namespace tutti::agent {

inline constexpr std::string_view pbs_not_permitted = "Unauthorized";
inline constexpr std::string_view pbs_has_no_nodes = "NoNodes";

SiteError classify_pbs_error(const SiteError& error);

// Sets the reason of a job that has not started, and its state if the job cannot start.
void apply_pbs_comment(NativeJob& job, std::string_view comment);

}  // namespace tutti::agent

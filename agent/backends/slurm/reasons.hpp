// Translates Slurm's error messages and pending reasons into kinds of error and job states. Slurm's commands
// give these only as text, and no other code reads that text.
#pragma once

#include <string_view>

#include "agent/backends/batch/batch_system.hpp"

namespace tutti::agent {

// The error of a command that failed, with its kind and Slurm's name for it.
SiteError classify_slurm_error(const SiteError& error);

// The codes of errors that a caller acts on.
inline constexpr std::string_view slurm_no_such_reservation = "InvalidReservation";
inline constexpr std::string_view slurm_not_permitted = "InvalidUser";
inline constexpr std::string_view slurm_access_denied = "AccessDenied";

// Gives a pending job the state that squeue's Reason implies, and records that reason.
void apply_pending_reason(NativeJob& job, std::string_view reason);

}  // namespace tutti::agent

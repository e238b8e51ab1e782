// What Slurm's own words mean for a job. Its commands give nothing but text, and this is the one place that
// reads it.
#pragma once

#include <string_view>

#include "agent/backends/batch/scheduler.hpp"

namespace tutti::agent {

// The error of a command that failed, with its kind and Slurm's name for it.
SiteError classify_slurm_error(const SiteError& error);

// The codes of errors that a caller acts on.
inline constexpr std::string_view slurm_no_such_reservation = "InvalidReservation";
inline constexpr std::string_view slurm_not_permitted = "InvalidUser";
inline constexpr std::string_view slurm_access_denied = "AccessDenied";

// Gives a waiting job the state that squeue's Reason implies, with that reason.
void apply_pending_reason(NativeJob& job, std::string_view reason);

}  // namespace tutti::agent

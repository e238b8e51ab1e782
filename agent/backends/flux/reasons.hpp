// Translates the messages of Flux's commands into kinds of error. No other code reads those messages.
//
// Flux has no code for why it rejected a job. A job-manager plugin, such as flux-accounting's, can give only
// a sentence, and `flux job submit` prints that sentence and exits with the same status for every cause.
#pragma once

#include "agent/backends/batch/site_error.hpp"

namespace tutti::agent {

// The error of a `flux` command that failed, with the kind that its message implies.
SiteError classify_flux_error(const SiteError& error);

}  // namespace tutti::agent

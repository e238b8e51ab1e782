#include "agent/backends/flux/reasons.hpp"

#include <array>

#include "agent/backends/batch/known_errors.hpp"

namespace tutti::agent {
namespace {

// Only causes that the instance cannot be asked about belong here. A disabled queue, for example, shows in
// `job-manager.queue-status`.
constexpr auto known_flux_errors = std::to_array<KnownError>({
    {"max active jobs", SiteError::Kind::transient},  // flux-accounting's limit on a user's jobs
});

}  // namespace

SiteError classify_flux_error(const SiteError& error) {
  return classified(error, error.what(), known_flux_errors);
}

}  // namespace tutti::agent

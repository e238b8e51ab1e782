#include "agent/backends/flux/reasons.hpp"

#include <array>
#include <string_view>

namespace tutti::agent {
namespace {

struct KnownFluxError {
  std::string_view phrase;
  SiteError::Kind kind;
};

// Only causes that the instance cannot be asked about belong here. A disabled queue, for example, shows in
// `job-manager.queue-status`.
constexpr auto known_flux_errors = std::to_array<KnownFluxError>({
    {"max active jobs", SiteError::Kind::transient},  // flux-accounting's limit on a user's jobs
});

}  // namespace

SiteError classify_flux_error(const SiteError& error) {
  if (error.kind == SiteError::Kind::unanswered) return error;
  const std::string_view message = error.what();
  for (const auto& [phrase, kind] : known_flux_errors) {
    if (message.find(phrase) != std::string_view::npos) return SiteError(error.what(), kind);
  }
  return error;
}

}  // namespace tutti::agent

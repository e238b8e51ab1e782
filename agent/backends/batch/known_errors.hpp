// Tells from a batch system's message whether another try can help.
#pragma once

#include <span>
#include <string_view>

#include "agent/backends/batch/site_error.hpp"

namespace tutti::agent {

struct KnownError {
  std::string_view phrase;
  SiteError::Kind kind;
  std::string_view code;
};

// Gives the error the kind and the code of the first phrase that is in `text`. One that is not known stays as
// it is, and is tried again a few times.
inline SiteError classified(const SiteError& error, std::string_view text,
                            std::span<const KnownError> known) {
  if (error.kind == SiteError::Kind::unanswered) return error;
  for (const auto& [phrase, kind, code] : known) {
    if (text.find(phrase) != std::string_view::npos) return SiteError(error.what(), kind, std::string(code));
  }
  return error;
}

}  // namespace tutti::agent

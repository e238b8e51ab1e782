// The error that calls to a batch system throw. Its kind decides whether to try
// again; its text is only shown.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "core/model/site_reason.hpp"

namespace tutti::agent {

// A call that throws this may have taken effect all the same. Only the next read of the site tells.
class SiteError : public std::runtime_error {
 public:
  enum class Kind {
    unanswered,  // a time-out, or a controller that is down or failing over
    transient,   // refused for now: a drained partition, a submit limit
    refused,     // for a cause that is not known to be either transient or final
    final,       // asking again for the same job would not help
  };

  explicit SiteError(const std::string& text, Kind its_kind = Kind::refused, std::string its_code = "")
      : std::runtime_error(text), kind(its_kind), code(std::move(its_code)) {}

  [[nodiscard]] SiteReason cause() const {
    const bool passes = kind == Kind::unanswered || kind == Kind::transient;
    return {!code.empty() ? code : passes ? "unavailable" : "refused", passes};
  }

  Kind kind;
  std::string code;  // the batch system's own name for the cause, if it has one
};

}  // namespace tutti::agent

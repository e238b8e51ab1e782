#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "core/model/pending_reason.hpp"

namespace tutti::agent {

// A call to a site's scheduler failed. It may have taken effect all the same: only the next survey tells.
class SiteError : public std::runtime_error {
 public:
  enum class Kind {
    unanswered,  // a time-out, or a controller that is down or failing over
    passing,     // refused for now: a drained partition, a submit limit
    refused,     // for a cause that is not known to be either passing or final
    final,       // asking again for the same job would not help
  };

  explicit SiteError(const std::string& text, Kind its_kind = Kind::refused, std::string its_code = "")
      : std::runtime_error(text), kind(its_kind), code(std::move(its_code)) {}

  [[nodiscard]] PendingReason cause() const {
    const bool passes = kind == Kind::unanswered || kind == Kind::passing;
    return {!code.empty() ? code : passes ? "unavailable" : "refused", passes};
  }

  Kind kind;
  std::string code;  // the site's own word for it, if it has one
};

}  // namespace tutti::agent

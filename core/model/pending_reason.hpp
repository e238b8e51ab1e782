#pragma once

#include <string>

#include "core/model/fields.hpp"

namespace tutti {

// Why a site's scheduler has not taken a job, or has not started it.
struct PendingReason {
  std::string code;        // the site's own word where it has one, such as Slurm's "BadConstraints"
  bool transient = false;  // it lifts by itself, as a limit on running jobs does

  bool operator==(const PendingReason&) const = default;
  TUTTI_FIELDS(code, transient)
  TUTTI_WIRE_NAMES({"transient", "passing"})
};

}  // namespace tutti

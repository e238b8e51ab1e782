// A batch system's reason for keeping a job pending, as it travels from an agent to the broker.
#pragma once

#include <string>

#include "core/model/fields.hpp"

namespace tutti {

// Why a site's batch system has not accepted a job, or has not started it.
struct SiteReason {
  std::string code;        // the site's own word where it has one, such as Slurm's "BadConstraints"
  bool transient = false;  // the reason will go away by itself, as a limit on running jobs does

  bool operator==(const SiteReason&) const = default;
  TUTTI_FIELDS(code, transient)
  TUTTI_WIRE_NAMES({"transient", "passing"})
};

}  // namespace tutti

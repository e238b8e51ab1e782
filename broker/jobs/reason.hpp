// What users are told of why a job waits, or why it ended.
#pragma once

#include <string>
#include <vector>

#include "core/protocol/views.hpp"

namespace tutti::broker {

struct Reason {
  OpenEnum<ReasonCode> code;  // for programs, and for any decision
  std::string text;           // for people only
  std::vector<Blocker> blockers;

  TUTTI_FIELDS(code, text, blockers)
};

// A reason with the code of the first blocker, and one sentence made from the first few.
Reason reason_from(std::vector<Blocker> blockers);

}  // namespace tutti::broker

// What one round of the reconciler has found, for the event loop's thread to act on.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/backends/part_id.hpp"
#include "agent/ledger/backend_messages.hpp"
#include "agent/ledger/site_view.hpp"

namespace tutti::agent {

struct ReconcileResult {
  // A part whose batch job can no longer run it. The last three members are as in event::Lost.
  struct PartFailure {
    PartId part;
    std::string why;
    bool permanent = false;
    std::optional<SiteReason> cause;
  };

  std::optional<std::string> site_error;  // why the site cannot be used just now
  std::optional<SiteView> view;           // set if the view has changed
  bool fresh = false;                     // the whole view has just been read from the site
  std::vector<BackendEvent> events;
  std::vector<PartFailure> failures;
  std::map<PartId, std::string> allocated_hosts;  // for each part whose job has nodes
  std::map<PartId, std::string> end_reasons;      // what the site says of the jobs of parts that are over
  Instant next_round = never;
};

}  // namespace tutti::agent

// `tutti windows`: when could a job run, and what would a smaller or shorter one gain? Asking books nothing.
#pragma once

#include "broker/engine/call.hpp"
#include "broker/scheduler/feasibility.hpp"
#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

class WindowsHandler {
 public:
  WindowsHandler(const Clock& clock, const Policy& policy, const Federation& federation,
                 const QuotaTracker& quotas, WindowFinder& finder, FeasibilityChecker& feasibility)
      : clock_(clock),
        policy_(policy),
        federation_(federation),
        quotas_(quotas),
        finder_(finder),
        feasibility_(feasibility) {}

  void find_windows(const Call& call, client::FindWindows request);

 private:
  const Clock& clock_;
  const Policy& policy_;
  const Federation& federation_;
  const QuotaTracker& quotas_;
  WindowFinder& finder_;
  FeasibilityChecker& feasibility_;
};

}  // namespace tutti::broker

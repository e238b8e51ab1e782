// `tutti update` of a pending job: gives it new times and dependencies if they can be met, and otherwise
// leaves it as it was.
#pragma once

#include <memory>

#include "broker/engine/call.hpp"
#include "broker/scheduler/feasibility.hpp"
#include "broker/scheduler/scheduler.hpp"

namespace tutti::broker {

// The job's description with the request's changes.
JobSpec with_changes(JobSpec spec, const client::Update& request);

class UpdateHandler {
 public:
  UpdateHandler(const Clock& clock, const Policy& policy, const Federation& federation, JobTable& jobs,
                Lifecycle& lifecycle, WindowFinder& finder, FeasibilityChecker& feasibility,
                Dependencies& dependencies, Scheduler& scheduler)
      : clock_(clock),
        policy_(policy),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        finder_(finder),
        feasibility_(feasibility),
        dependencies_(dependencies),
        scheduler_(scheduler) {}

  void update(const Call& call, const Job& job, const client::Update& request);

 private:
  // The job is found again by its id after each answer, since it may have begun or ended meanwhile.
  struct PendingUpdate {
    Call call;
    client::Update request;
    std::shared_ptr<const JobSpec> spec;
    Feasibility feasibility;
  };

  void search_for_new_times(const PendingUpdate& update);
  void take_new_times(const PendingUpdate& update, const WindowSearch& search);
  [[nodiscard]] std::optional<client::Refusal> check_new_fixed_start(const Job& job,
                                                                     const JobSpec& spec) const;
  [[nodiscard]] std::optional<client::Refusal> check_new_dependencies(
      const Job& job, std::vector<Dependency>& dependencies) const;
  void apply(const PendingUpdate& update);
  JobEntry* still_pending(const PendingUpdate& update);

  const Clock& clock_;
  const Policy& policy_;
  const Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  WindowFinder& finder_;
  FeasibilityChecker& feasibility_;
  Dependencies& dependencies_;
  Scheduler& scheduler_;
};

}  // namespace tutti::broker

// The feasibility check: would a job fit the empty federation, within its limits? If not, it could never run.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "broker/scheduler/window_finder.hpp"

namespace tutti::broker {

struct Feasibility : FeasibilityFindings {
  std::optional<Reason> refusal;

  void apply_to(FeasibilityFindings& job) const { job = *this; }
};

// A job with no id, for asking about a description that has not been submitted.
Job hypothetical_job(const std::string& user, std::shared_ptr<const JobSpec> spec,
                     const Feasibility& feasibility);

class FeasibilityChecker {
 public:
  // For `for_requests`, see WindowFinder::Options.
  FeasibilityChecker(const Clock& clock, const Federation& federation, WindowFinder& finder,
                     bool for_requests)
      : clock_(clock), federation_(federation), finder_(finder), for_requests_(for_requests) {}

  // A part that may use a silent cluster gets the benefit of the doubt.
  // `done` may be called before this returns.
  void check_feasible(const std::string& user, const std::shared_ptr<const JobSpec>& spec,
                      std::function<void(Feasibility)> done, Instant give_up_at = never);

 private:
  struct Check;

  void run(const std::shared_ptr<Check>& check);
  [[nodiscard]] bool keeps_off_some_cluster(const JobSpec& spec) const;
  std::shared_ptr<const JobSpec> without_unanswerable_parts(Check& check,
                                                            std::vector<PartNeeds>& needs) const;
  [[nodiscard]] std::optional<Blocker> outgrows_every_cluster(const PartSpec& part,
                                                              const PartNeeds& needs) const;

  const Clock& clock_;
  const Federation& federation_;
  WindowFinder& finder_;
  bool for_requests_;
};

}  // namespace tutti::broker

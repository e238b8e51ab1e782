// `tutti submit`: takes a job in, or says why it could never run.
#pragma once

#include <optional>

#include "broker/engine/call.hpp"
#include "broker/scheduler/feasibility.hpp"
#include "broker/scheduler/scheduler.hpp"

namespace tutti::broker {

class SubmitHandler {
 public:
  SubmitHandler(const Clock& clock, const Settings& settings, const Federation& federation, JobTable& jobs,
                Lifecycle& lifecycle, Journal& journal, FeasibilityChecker& feasibility,
                Dependencies& dependencies, Scheduler& scheduler)
      : clock_(clock),
        settings_(settings),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        journal_(journal),
        feasibility_(feasibility),
        dependencies_(dependencies),
        scheduler_(scheduler) {}

  void submit(const Call& call, client::Submit request);

 private:
  [[nodiscard]] std::optional<client::Refusal> check(const Call& call, client::Submit& request) const;
  [[nodiscard]] std::optional<client::Refusal> check_submitter(const Call& call, const JobSpec& spec) const;
  [[nodiscard]] std::optional<client::Refusal> check_input(const std::string& user, const Input& input) const;
  [[nodiscard]] client::Accepted accepted(JobId id) const;
  JobEntry& add_job(const Call& call, client::Submit request);
  void note_reruns(const Job& first, std::span<const JobId> repeated);

  const Clock& clock_;
  const Settings& settings_;
  const Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  Journal& journal_;
  FeasibilityChecker& feasibility_;
  Dependencies& dependencies_;
  Scheduler& scheduler_;
};

}  // namespace tutti::broker

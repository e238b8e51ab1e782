// The broker's state as users see it. Nothing here changes anything.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "broker/clusters/federation.hpp"
#include "broker/placement/usage.hpp"
#include "broker/scheduler/job_table.hpp"
#include "broker/scheduler/wait_reasons.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

class Views {
 public:
  Views(const Clock& clock, const Settings& settings, const StoreHistory& history,
        const Federation& federation, const JobTable& jobs, const UsageHistory& usage,
        const WaitReasons& reasons)
      : clock_(clock),
        settings_(settings),
        history_(history),
        federation_(federation),
        jobs_(jobs),
        usage_(usage),
        reasons_(reasons) {}

  // With its history. Nothing if there is no such job, or it has yet to be accepted.
  [[nodiscard]] std::optional<JobView> job(JobId id) const;
  // job_listing.cpp
  [[nodiscard]] client::Jobs jobs(const client::ListJobs& filter) const;
  [[nodiscard]] std::map<JobState, std::int64_t> jobs_by_state() const;
  [[nodiscard]] std::vector<ClusterView> clusters() const;
  [[nodiscard]] client::PolicyInUse policy() const;
  [[nodiscard]] client::Usage usage(Interval period) const;

 private:
  class Listing;

  [[nodiscard]] static JobView brief_view_of(const Job& job);
  [[nodiscard]] JobView view_of(const Job& job, Reason reason) const;
  [[nodiscard]] Reason reason_of_unsplit(const JobArray& array) const;
  [[nodiscard]] std::string why_down(const Cluster& cluster) const;

  const Clock& clock_;
  const Settings& settings_;
  const StoreHistory& history_;
  const Federation& federation_;
  const JobTable& jobs_;
  const UsageHistory& usage_;
  const WaitReasons& reasons_;
};

}  // namespace tutti::broker

// Reads what sinfo, squeue and scontrol print. No listing that is asked for holds free text, such as a job's
// name or a node's drain reason, because Slurm prints that raw and any user could forge a row with it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "agent/backends/batch/scheduler.hpp"

namespace tutti::agent {

inline constexpr const char* sinfo_fields =
    "NodeList:|,Partition:|,Available:|,Time:|,Size:|,StateComplete:|,Sockets:|,Cores:|,Memory:|,Gres:|,"
    "Features:";
inline constexpr const char* squeue_fields = "JobID:|,State:|,StartTime:|,EndTime:|,NodeList:|,SchedNodes:";

// Only for jobs that are asked for by name.
inline constexpr const char* own_job_fields =
    "JobID:|,State:|,StartTime:|,EndTime:|,NodeList:|,UserID:|,Reservation:|,Name:";

// Builds a survey from listings that have times in epoch seconds. Each throws SiteError for a row that it
// cannot read. Nodes come first, and reservations before the agent's own jobs.
class SlurmListings {
 public:
  SlurmListings(std::string tag, Time now) : tag_(std::move(tag)), now_(now) {}

  void read_nodes(std::string_view sinfo);
  void read_reservations(std::string_view scontrol);
  void read_own_jobs(std::string_view squeue);

  // `overrun` is how long a job may outlast its limit.
  void read_jobs(std::string_view squeue, Seconds overrun);

  [[nodiscard]] Survey finish() { return std::move(survey_); }

 private:
  [[nodiscard]] std::string ranks_of(std::string_view hosts) const;

  std::string tag_;
  Time now_;
  std::map<std::string, std::int64_t, std::less<>> ranks_;
  Survey survey_;
};

// From `scontrol show config`: the period of the check, OverTimeLimit and KillWait together.
Seconds read_overrun(std::string_view config);

}  // namespace tutti::agent

// `tutti recover`. A broker whose store is behind what its agents have been told, as after a restore from a
// backup, could run a job twice. So it holds every job until an administrator has it catch up
// from the agents' reports.
#pragma once

#include <map>
#include <set>
#include <string>

#include "broker/jobs/lifecycle.hpp"
#include "broker/scheduler/arrays.hpp"
#include "broker/scheduler/job_table.hpp"
#include "core/protocol/client.hpp"

namespace tutti::broker {

class Recovery {
 public:
  Recovery(StoreHistory& history, Federation& federation, JobTable& jobs, Lifecycle& lifecycle,
           Journal& journal, Arrays& arrays)
      : history_(history),
        federation_(federation),
        jobs_(jobs),
        lifecycle_(lifecycle),
        journal_(journal),
        arrays_(arrays) {}

  // Holds every job from now on. It does nothing if they are held already.
  void begin();
  // Keeps the report of an agent that knows more than the store, until recover() is called.
  void take_report(const std::string& cluster, peer::Report report);
  // With `force`, it goes ahead although some clusters have not reported.
  client::ReplyBody recover(bool force);

 private:
  void catch_up_with(const Cluster& cluster, std::set<JobId>& ended);

  StoreHistory& history_;
  Federation& federation_;
  JobTable& jobs_;
  Lifecycle& lifecycle_;
  Journal& journal_;
  Arrays& arrays_;

  std::map<std::string, peer::Report> reports_;
};

}  // namespace tutti::broker

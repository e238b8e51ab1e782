// Keeps a job's connections to the job: only the part's own account, on its own nodes, may use its ports, and
// only its own server gets what comes for its services.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "agent/shepherd/messages.hpp"
#include "agent/shepherd/side_processes.hpp"
#include "core/stream/stream.hpp"

namespace tutti::agent {

class ConnectionGuard {
 public:
  ConnectionGuard(const LaunchSpec& spec, SideProcesses& processes)
      : job_(spec.run.job),
        run_shepherds_(spec.launcher.run_shepherds),
        shares_nodes_(spec.shares_nodes),
        processes_(processes) {}

  // Throws std::runtime_error if the accepted connection is somebody else's. Any thread may call this.
  void check(int socket);

  // Waits for this part's server to listen on the port, and dials it. Throws Refused, as busy, if it does
  // not.
  stream::Stream dial_own_server(int port, Millis patience, const std::stop_token& stop);

 private:
  bool is_another_jobs(std::uint64_t listener);
  bool is_from_own_node(const std::string& from, const std::string& to);

  JobId job_;
  std::atomic<std::uint64_t> last_own_listener_ = 0;
  std::vector<std::string> run_shepherds_;
  bool shares_nodes_;
  SideProcesses& processes_;
  std::mutex mutex_;
  std::set<std::string> own_hosts_;  // addresses of nodes that nobody else can use
};

// For `tutti-shepherd --owns FROM TO`: prints a word if this account has that connection on this host.
void print_if_own_connection(const std::string& from, const std::string& to);

}  // namespace tutti::agent

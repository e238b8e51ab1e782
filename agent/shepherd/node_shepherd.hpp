// With `launch: per-node`, the site's launcher runs a node shepherd on each node, and that runs the command.
// A node shepherd signals by the same rules as the shepherd, so the children of a wrapping shell get their
// whole grace even when that shell exits.
//
// The shepherd writes lines to the launcher's standard input, which copies them to every node: `grace
// SECONDS`, `warn SIGNAL` and `stop`. A copy's failure comes back through the part's folder. Where the
// launcher passes neither its input nor its environment on, those go through the folder too.
#pragma once

#include <string>
#include <vector>

#include "agent/shepherd/part_folder.hpp"
#include "core/model/launch.hpp"
#include "core/process/spawn.hpp"

namespace tutti::agent {

// The shepherd's end of those lines.
class NodeChannel {
 public:
  // Connects the launcher, which is yet to be started. Throws std::system_error.
  NodeChannel(const SiteLauncher& site, Invocation& launcher);

  void set_grace(Seconds grace);
  void warn(const std::string& signal, WarningSignal::Target target);
  void stop() { send("stop"); }

 private:
  void send(const std::string& line);

  Pipe pipe_;
  std::optional<NodeOrders> orders_;  // instead of the pipe
  std::optional<Seconds> grace_;
};

// Returns the exit status. That is 0 also for a failure that has been reported to the shepherd, because the
// launcher would answer any other status by killing the other copies at once.
// `folder` is the part's, if the launcher passes nothing on.
int run_node_shepherd(const std::vector<std::string>& command,
                      const std::optional<std::filesystem::path>& folder);

}  // namespace tutti::agent

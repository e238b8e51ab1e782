// With `launch: per-node`, the site's launcher runs a node shepherd on each node, and that runs the command.
// A node shepherd signals by the same rules as the shepherd, so the children of a wrapping shell get their
// whole grace even when that shell exits.
//
// The shepherd writes lines to the launcher's standard input, which copies them to every node: `grace
// SECONDS`, `warn SIGNAL` and `stop`. A copy's failure comes back through the part's folder.
#pragma once

#include <string>
#include <vector>

#include "agent/shepherd/part_folder.hpp"
#include "core/model/launch.hpp"

namespace tutti::agent {

// Tells a node shepherd where the part's folder is.
inline constexpr const char* folder_variable = "TUTTI_FOLDER";

// The shepherd's end of those lines.
class NodeChannel {
 public:
  NodeChannel();

  // The descriptor to use as the launcher's standard input.
  [[nodiscard]] int input() const { return pipe_.reader.get(); }

  void set_grace(Seconds grace);
  void warn(const std::string& signal, WarningSignal::Target target) const;
  void stop() const;

 private:
  Pipe pipe_;
  std::optional<Seconds> grace_;
};

// Returns the exit status. That is 0 also for a failure that has been reported to the shepherd, because the
// launcher would answer any other status by killing the other copies at once.
int run_node_shepherd(const std::vector<std::string>& command);

}  // namespace tutti::agent

// A real Slurm cluster on loopback, private to one test. Its cores and GPUs are make-believe.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "tests/federation/federation.hpp"

namespace tutti::test {

struct SlurmShape {
  std::string name = "east";  // its nodes are east1, east2...
  int nodes = 2;
  bool brisk = true;  // false for Slurm's own scheduling intervals
};

// Each node has 4 cores, 2 GPUs and 1000 MB, and the last has the feature `big`. The partitions are `main`
// and `short`, whose limit is 10 minutes. The controller lives in a far time zone.
class SlurmCluster {
 public:
  // Why none can be started here, if so.
  static std::optional<std::string> obstacle();

  explicit SlurmCluster(SlurmShape shape = {});
  ~SlurmCluster();

  [[nodiscard]] std::string conf() const { return folder_.path() / "slurm.conf"; }
  [[nodiscard]] std::string source() const { return "slurm:" + conf(); }

  // One of Slurm's commands, with times in epoch seconds. Returns its output, trimmed; throws if it fails.
  std::string run(const Words& command) const;

  [[nodiscard]] std::string reservations() const;  // empty if there are none
  [[nodiscard]] bool is_empty() const;             // of jobs and reservations

  Background& controller() { return *controller_; }

  // Kills it, and starts one that remembers nothing.
  void replace_controller();

 private:
  void write_conf() const;
  void start_controller();
  void await(const std::string& what, const std::function<bool()>& condition) const;

  SlurmShape shape_;
  ScratchFolder folder_;
  std::optional<Background> munge_;
  std::optional<Background> controller_;
  std::list<Background> nodes_;
};

}  // namespace tutti::test

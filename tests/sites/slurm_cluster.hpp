// A real Slurm cluster on loopback, private to one test. Its cores and GPUs are make-believe.
#pragma once

#include <optional>
#include <string>

#include "tests/sites/slurm_conf.hpp"
#include "tests/sites/slurm_dbd.hpp"
#include "tests/sites/slurm_folder.hpp"

namespace tutti::test {

// Each node has 4 cores, 2 GPUs and 1000 MB, and the last has the feature `big`. The partitions are `main`
// and `short`, whose limit is 10 minutes. The controller lives in a far time zone.
class TestSlurmCluster {
 public:
  // Why no cluster can be started on this host. Nothing if one can.
  static std::optional<std::string> skip_reason();

  explicit TestSlurmCluster(SlurmClusterOptions options = {});
  ~TestSlurmCluster();

  [[nodiscard]] std::string conf() const { return folder_.file("slurm.conf"); }
  [[nodiscard]] std::string source() const { return "slurm:" + conf(); }

  // Runs one of Slurm's commands, with times in epoch seconds. Returns its output, trimmed, or throws.
  std::string run(const Words& command) const { return folder_.run(command); }

  // A file beside slurm.conf, such as `log` or one that a script wrote. Empty if there is none.
  [[nodiscard]] std::string read(const std::string& name) const;

  [[nodiscard]] std::string reservations() const;  // empty if there are none
  [[nodiscard]] bool is_empty() const;             // of jobs and reservations

  void await(const std::string& what, const std::function<bool()>& condition) const {
    folder_.await(what, condition);
  }

  BackgroundProcess& controller() { return *controller_; }

  // Kills the controller, and starts one that remembers nothing.
  void replace_controller();

  // What a site's power saving does to a node.
  void switch_off(const std::string& node) { nodes_.erase(node); }
  void boot(const std::string& node) { nodes_[node] = folder_.start({"slurmd", "-D", "-b", "-N", node}); }

 private:
  void start_controller();
  void start_nodes();
  void kill_steps() const;

  SlurmClusterOptions options_;
  SlurmFolder folder_;
  std::optional<SlurmDbd> accounting_;
  std::unique_ptr<BackgroundProcess> controller_;
  std::map<std::string, std::unique_ptr<BackgroundProcess>> nodes_;
};

}  // namespace tutti::test

// A real OpenPBS complex, private to one test. Its cores and GPUs are make-believe.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tests/federation/federation.hpp"
#include "tests/federation/network.hpp"

namespace tutti::test {

// The nodes n0, n1... each have 4 cores, 2 GPUs and 1000 MB, and the last has the resource `big`. The queues
// are `main` and `short`, whose limit is 10 minutes.
//
// PBS ignores loopback addresses, so the complex has a network of its own. While this object exists, the
// current thread and what it starts are on the server's host.
class TestPbsComplex {
 public:
  // Why no complex can be started on this host. Nothing if one can.
  static std::optional<std::string> skip_reason();

  explicit TestPbsComplex(int nodes = 2);
  ~TestPbsComplex();

  [[nodiscard]] std::string source() const { return "pbs:" + (folder_.path() / "pbs.conf").string(); }

  // These run one of PBS's commands, with times in UTC. They return its output, trimmed, or throw.
  std::string run(const Words& command, const std::string& input = "") const;
  std::string run_as_user(const Words& command, const std::string& input = "") const;
  void qmgr(const std::string& directive) const { run({"qmgr", "-c", directive}); }

  // Submits a job that sleeps, as another user than the ordinary account.
  std::string submit_other(const std::string& resources, int seconds = 600) const;
  [[nodiscard]] std::string attribute(const std::string& job, const std::string& name) const;

  [[nodiscard]] std::string reservations() const { return run({"pbs_rstat", "-f"}); }
  [[nodiscard]] std::string server_log() const;

  // On this host, root is no manager.
  [[nodiscard]] Host::Visit visit_login_node() const { return network_.visit("login"); }

  void add_node(const std::string& name, const std::string& more = "") const;
  // As if its power had failed.
  void switch_off(const std::string& host);

 private:
  void start(const std::string& name);

  ScratchFolder folder_;
  Words nodes_;
  LocalNetwork network_;
  std::map<std::string, std::unique_ptr<BackgroundProcess>> hosts_;
};

}  // namespace tutti::test

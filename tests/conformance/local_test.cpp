#include "tests/conformance/conformance.hpp"

namespace tutti::test {
namespace {

class Local : public SiteTest {
 protected:
  void start(const std::string& /*holds*/, const std::string& policy) {
    describe_nodes("n[1-2]");
    federate(folder.path() / "slurm.conf", {.policy = policy});
  }

  Limit impose_a_limit() {
    federation->append("agents/east.toml", "[limits]\nduration = '10m'");
    restart_agent();
    return {"limit on duration"};
  }

  void renumber_nodes() {
    describe_nodes("n[0-2]");
    restart_agent();
  }

  [[nodiscard]] std::string leftovers() const {
    return run_checked({"ls", federation->folder() / "state/agents/east/spool/parts"});
  }

  void describe_nodes(const std::string& names) const {
    replace_file(folder.path() / "slurm.conf", fmt::format("NodeName={} CPUs=4\n", names), 0644);
  }

  void restart_agent() {
    federation->kill("east");
    federation->launch("east");
    federation->await_clusters();
  }

  ScratchFolder folder;
  std::string last_node = "n2";
  Words launchers{per_node_task};

 public:
  static constexpr bool has_queue = false;
};

}  // namespace

INSTANTIATE_TYPED_TEST_SUITE_P(Local, Conformance, Local);

}  // namespace tutti::test

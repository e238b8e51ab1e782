#include "tests/conformance/conformance.hpp"

namespace tutti::test {
namespace {

class Pbs : public PbsSite {
 protected:
  void start(const std::string& holds, const std::string& policy) {
    pbs.emplace();
    federate(holds, policy);
  }

  std::string hold_jobs_back() {
    other = pbs->submit_other("select=2:ncpus=4,walltime=300");
    return "Not enough free nodes";
  }
  void let_jobs_go() { pbs->run({"qdel", other}); }

  std::string refuse_every_job() {
    pbs->qmgr("create hook refuse event=queuejob");
    pbs->qmgr("import hook refuse application/x-python default " +
              federation->write("hook.py", "import pbs\npbs.event().reject('not today')\n"));
    return "not today";
  }

  Limit impose_a_limit() {
    pbs->qmgr("set queue main resources_max.walltime=00:10:00");
    return {"queue main allows 10m"};
  }

  void renumber_nodes() { pbs->qmgr("delete node n0"); }

  void fill_the_queue() {
    for (int job = 0; job < queue_length; ++job) pbs->run({"qsub", "-f", "-h", "--", "/bin/true"});
  }

  // The server logs each request, as in "Type 19 request received from root@server".
  [[nodiscard]] std::int64_t requests() const {
    const std::string log = pbs->server_log();
    return std::ranges::count_if(split(log, '\n'), [](std::string_view line) {
      return line.find("request received from root@") != std::string_view::npos;
    });
  }

  [[nodiscard]] std::string leftovers() const { return pbs->run({"qselect"}) + pbs->reservations(); }

  std::string other;
  std::string last_node = "n1";
  Words launchers{per_node_task, R"(command: 'pbsdsh -- /bin/sh -c "$TASK"')"};

 public:
  static constexpr bool has_queue = true;
};

}  // namespace

INSTANTIATE_TYPED_TEST_SUITE_P(Pbs, Conformance, Pbs);

}  // namespace tutti::test

#include "tests/conformance/conformance.hpp"

namespace tutti::test {
namespace {

constexpr const char* named_nodes = R"(
[resource]
noverify = true
norestrict = true
config = [{hosts = "n[0-1]", cores = "0-3"}]
)";

class Flux : public FluxSite {
 protected:
  void start(const std::string& holds, const std::string& policy) {
    flux.emplace(named_nodes, Words{"--test-hosts=n[0-1]"});
    SiteTest::federate(flux->source(), {.policy = policy,
                                        .init_flags = {"--holds", "east=" + holds},
                                        .agent_settings = {{"east", quick_agent_settings}}});
  }

  // Fluxion gives no reason for a job that waits for nodes.
  std::string hold_jobs_back() {
    flux->run({"queue", "stop"});
    return "queue is stopped";
  }
  void let_jobs_go() { flux->run({"queue", "start"}); }

  std::string refuse_every_job() {
    federation->write("refuse.py",
                      "from flux.job.validator import ValidatorPlugin\nclass Validator(ValidatorPlugin):\n"
                      "    def validate(self, job): raise ValueError('not today')\n");
    flux->run({"module", "reload", "job-ingest",
               "validator-plugins=" + (federation->folder() / "refuse.py").string()});
    return "not today";
  }

  Limit impose_a_limit() {
    flux->run(
        {"config", "load",
         federation->write("limits.toml", std::string(named_nodes) + "[policy.limits]\nduration = '10m'\n")});
    return {"its queue allows 10m"};
  }

  // Ranks never change, but a drained node is left out of what can be booked.
  void renumber_nodes() { flux->run({"resource", "drain", "0"}); }

  void fill_the_queue() {
    flux->run({"submit", fmt::format("--cc=1-{}", queue_length), "--urgency=0", "true"});
  }

  // Flux counts only some kinds of request, so connections stand in for the rest.
  [[nodiscard]] std::int64_t requests() const {
    return std::stoll(flux->run({"module", "stats", "--parse=rx.request", "resource"})) +
           std::stoll(flux->run({"module", "stats", "--parse=server.connects", "connector-local"}));
  }

  [[nodiscard]] std::string leftovers() const { return flux->run({"jobs", "--no-header"}); }

  std::string last_node = "n1";
  Words launchers{per_node_task, R"(command: 'flux run -N2 -n2 sh -c "$TASK"')"};

 public:
  static constexpr bool has_queue = true;
};

}  // namespace

INSTANTIATE_TYPED_TEST_SUITE_P(Flux, Conformance, Flux);

}  // namespace tutti::test

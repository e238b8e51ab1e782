#include <regex>

#include "tests/conformance/conformance.hpp"

namespace tutti::test {
namespace {

class Slurm : public SlurmSite {
 protected:
  void start(const std::string& holds, const std::string& policy) {
    slurm.emplace();
    SiteTest::federate(slurm->source(), {.policy = policy,
                                         .init_flags = {"--holds", "east=" + holds},
                                         .agent_settings = {{"east", quick_agent_settings}},
                                         .mapped = {"east"}});
  }

  std::string hold_jobs_back() {
    run_local_job({"--nodes=2", "--exclusive", "--time=5"}, "sleep 600");
    return "Resources";
  }
  void let_jobs_go() { slurm->run({"scancel", "--name=local"}); }

  std::string refuse_every_job() {
    slurm->run({"scontrol", "update", "PartitionName=main", "AllocNodes=elsewhere"});
    return "denied";
  }

  Limit impose_a_limit() {
    slurm->run({"scontrol", "update", "PartitionName=main", "MaxTime=10"});
    return {"partition main"};
  }

  void renumber_nodes() {
    for (const char* partition : {"PartitionName=main", "PartitionName=short"})
      slurm->run({"scontrol", "update", partition, "Nodes=east2"});
  }

  void fill_the_queue() {
    for (int job = 0; job < queue_length; ++job) slurm->run({"sbatch", "--hold", "--wrap", "true"});
  }

  [[nodiscard]] std::int64_t requests() const {
    const std::string counts = slurm->run({"sdiag"});
    const std::regex of_a_kind(R"(REQUEST_\w+_INFO\w* +\( *\d+\) count:(\d+))");
    std::int64_t sum = 0;
    for (std::sregex_iterator next(counts.begin(), counts.end(), of_a_kind), end; next != end; ++next)
      sum += std::stoll((*next)[1]);
    return sum;
  }

  [[nodiscard]] std::string leftovers() const {
    return slurm->run({"squeue", "--noheader"}) + slurm->reservations();
  }

  std::string last_node = "east2";
  Words launchers{per_node_task, R"(command: 'srun --ntasks=2 --nodes=2 sh -c "$TASK"')"};

 public:
  static constexpr bool has_queue = true;
};

}  // namespace

INSTANTIATE_TYPED_TEST_SUITE_P(Slurm, Conformance, Slurm);

}  // namespace tutti::test

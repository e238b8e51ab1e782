// A part gets what it asked for, in the site's own terms, and no more than the site would give its user.
#include <sys/resource.h>

#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

constexpr const char* one_core = "cores: 1, command: 'true'";

class SlurmAllocation : public SlurmSite {
 protected:
  void expect_no_update_past_10_minutes() {
    const std::string job = submit(job_of("2m", "nodes: 1, command: sleep 600"));
    reach(job, "running");
    const std::string limit = slurm->run({"squeue", "-h", "-o%l"});
    EXPECT_EQ(federation->tutti({"update", job, "--duration", "10h"}).exit_code, 1);
    EXPECT_EQ(slurm->run({"squeue", "-h", "-o%l"}), limit);
    federation->ok({"update", job, "--duration", "5m"});
  }

  void expect_two_parts_of_two_cores_to_run(const SlurmClusterOptions& options) {
    slurm.emplace(options);
    federate();
    const std::string job = submit(job_of("1m", "cores: 2, command: printenv SLURM_NTASKS") +
                                   "  - {name: b, cluster: east, cores: 2, command: 'true', workdir: /}\n");
    ASSERT_NO_FATAL_FAILURE(expect_first_try(job));
    EXPECT_EQ(output_of(job), "2");
  }
};

TEST_F(SlurmAllocation, SmallJobsMoveUpAsThoseBeforeThemEnd) {
  slurm.emplace();
  federate();
  Words jobs(10);
  for (std::string& job : jobs) job = submit(coupled_job_of("1h", one_core));
  for (const std::string& job : jobs) reach(job, "completed");
}

TEST_F(SlurmAllocation, MaxNodes1024IsNotReadAs1) {
  slurm.emplace(SlurmClusterOptions{.partition = "MaxNodes=1024"});
  federate();
  reach(submit(job_of("1m", "nodes: 2, command: 'true'")), "completed");
}

TEST_F(SlurmAllocation, NoUpdatePassesMaxTime) {
  slurm.emplace(SlurmClusterOptions{.partition = "MaxTime=10"});
  federate();
  expect_no_update_past_10_minutes();
}

TEST_F(SlurmAllocation, NoUpdatePassesMaxWall) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("qos", "normal", "MaxWall=10");
  federate();
  expect_no_update_past_10_minutes();
}

// A budget of 40 CPU-minutes lasts the node's 4 CPUs for 10 minutes, so 7 minutes are granted and 12 are not.
TEST_F(SlurmAllocation, SmallUpdatesDoNotAddUpPastABudget) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("account", "physics", "GrpTRESMins=cpu=40");
  federate();
  const std::string job = submit(job_of("2m", "nodes: 1, command: sleep 600"));
  reach(job, "running");
  federation->ok({"update", job, "--duration", "7m"});
  EXPECT_THAT(federation->tutti({"update", job, "--duration", "12m"}).errors, HasSubstr("GrpTRESMins"));
}

TEST_F(SlurmAllocation, ARefusedUpdateLeavesNoPartExtended) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("account", "physics", "GrpTRESRunMins=cpu=80");
  federate();
  const std::string job = submit(job_of("3m", "nodes: 1, command: sleep 600") +
                                 "  - {name: b, cluster: east, nodes: 1, command: sleep 600}\n");
  reach(job, "running");
  EXPECT_THAT(federation->tutti({"update", job, "--duration", "14m"}).errors, HasSubstr("GrpTRESRunMins"));
  until("the old limits", [&] { return slurm->run({"squeue", "-h", "-o%l"}) == "4:00\n4:00"; });
  federation->ok({"update", job, "--duration", "8m"});
}

// The next booking's reservation opens before this job's time limit is up, and Slurm must not cut that limit.
TEST_F(SlurmAllocation, BackfillDoesNotShortenAJobThatAnotherFollows) {
  slurm.emplace(SlurmClusterOptions{
      .nodes = 1, .settings = {{"SchedulerParameters", "bf_interval=1,sched_interval=-1"}}});
  federate();
  const std::string job = submit(job_of("148s", "nodes: 1, command: sleep 600"));
  reach(submit(job_of("10m", "nodes: 1, command: 'true'")), "reserved");
  const std::string id = native_id_of(reach(job, "running"));
  EXPECT_EQ(slurm->run({"squeue", "-h", "-j", id, "-o%l"}), "4:00");
}

TEST_F(SlurmAllocation, PartsShareANodeThoughAJobWouldTakeAllItsMemory) {
  expect_two_parts_of_two_cores_to_run(
      {.nodes = 1, .settings = {{"SelectTypeParameters", "CR_Core_Memory"}}});
}

TEST_F(SlurmAllocation, PartsShareNoNodeOfAnExclusivePartition) {
  expect_two_parts_of_two_cores_to_run({.partition = "OverSubscribe=EXCLUSIVE"});
}

TEST_F(SlurmAllocation, CoresAreSpreadUnderMaxCpusPerNode) {
  slurm.emplace(SlurmClusterOptions{.partition = "MaxCPUsPerNode=2"});
  federate();
  expect_first_try(submit(job_of("1m", "cores: 4, command: 'true'")));
}

TEST_F(SlurmAllocation, CoresRunWhereTheirDefaultMemoryIsMoreThanTheNodeHas) {
  slurm.emplace(SlurmClusterOptions{.partition = "DefMemPerCPU=400",
                                    .settings = {{"SelectTypeParameters", "CR_Core_Memory"}}});
  federate();
  expect_first_try(submit(job_of("1m", "cores: 4, command: 'true'")));
}

TEST_F(SlurmAllocation, WholeNodesRunUnderMaxMemPerNode) {
  slurm.emplace(SlurmClusterOptions{.partition = "MaxMemPerNode=800 DefMemPerNode=800",
                                    .settings = {{"SelectTypeParameters", "CR_Core_Memory"}}});
  federate();
  expect_first_try(submit(job_of("1m", "nodes: 1, command: 'true'")));
}

TEST_F(SlurmAllocation, ACoreComesWithBothItsThreads) {
  slurm.emplace(SlurmClusterOptions{.node = "CoresPerSocket=8 ThreadsPerCore=2"});
  federate();
  EXPECT_EQ(output_of(submit(job_of("1m", "cores: 4, command: printenv SLURM_CPUS_ON_NODE"))), "8");
}

TEST_F(SlurmAllocation, AJobDoesNotInheritTheAgentsResourceLimits) {
  slurm.emplace();
  federate();
  const rlimit few_files{500, 500};
  ASSERT_EQ(::prlimit(federation->daemon("east").pid(), RLIMIT_NOFILE, &few_files, nullptr), 0);
  EXPECT_THAT(output_of(submit(job_of("1m", "nodes: 1, command: \"ulimit -n; srun sh -c 'ulimit -n'\""))),
              AllOf(testing::MatchesRegex("[0-9]+\n[0-9]+"), Not(testing::ContainsRegex("(^|\n)500(\n|$)"))));
}

// The lowest two nodes are under different switches.
TEST_F(SlurmAllocation, APartsNodesShareASwitch) {
  slurm.emplace(SlurmClusterOptions{
      .nodes = 3,
      .settings = {{"TopologyPlugin", "topology/tree"}},
      .files = {{"topology.conf", "SwitchName=left Nodes=east1\nSwitchName=right Nodes=east[2-3]\n"}}});
  federate();
  const std::string job = submit(job_of("1m", "nodes: 2, command: printenv SLURM_JOB_NODELIST"));
  ASSERT_NO_FATAL_FAILURE(expect_first_try(job));
  EXPECT_EQ(output_of(job), "east[2-3]");
}

using FluxAllocation = FluxSite;

TEST_F(FluxAllocation, SmallJobsMoveUpAsThoseBeforeThemEnd) {
  flux.emplace(
      "[resource]\nnoverify = true\nnorestrict = true\nconfig = [{hosts = 'n[0-1]', cores = '0-3'}]");
  federate();
  Words jobs(10);
  for (std::string& job : jobs) job = submit(coupled_job_of("1h", one_core));
  for (const std::string& job : jobs) reach(job, "completed");
}

}  // namespace
}  // namespace tutti::test

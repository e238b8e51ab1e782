// A job waits out a temporary refusal. A refusal that comes every time fails it, with the site's reason.
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

using SlurmMissedStart = SlurmSite;

TEST_F(SlurmMissedStart, AJobThatNeverStartsShowsSlurmsReasonAndFailsAfterMaxMisses) {
  slurm.emplace(SlurmClusterOptions{.last_node = "TmpDisk=10"});
  federate(quick_agent_settings, "[policy.scheduler]\nmax-misses = 2\n");
  federation->write("disk.sbatch", "#!/bin/sh\n#SBATCH -N1 --tmp=10\ntrue\n");
  const Value failed = reach(submit(coupled_job_of("1m", "script: disk.sbatch, hosts: east1")), "failed");
  EXPECT_EQ(failed.at("reason_code").text, "site-refused");
  EXPECT_THAT(history_of(failed), testing::ContainsRegex("planned again[^\n]*BadConstraints"));
  EXPECT_THAT(failed.at("reason").text, AllOf(HasSubstr("BadConstraints"), HasSubstr("2 tries")));
  until("an empty cluster", [&] { return slurm->is_empty(); });
}

TEST_F(SlurmMissedStart, ADrainedPartitionIsWaitedOut) {
  slurm.emplace(SlurmClusterOptions{.partition = "State=DRAIN"});
  federate(quick_agent_settings, "[policy.scheduler]\nmax-misses = 1\n");
  const std::string job = submit(job_of("1m", "nodes: 1, command: 'true'"));
  await_reason(job, "partition");
  slurm->run({"scontrol", "update", "PartitionName=main", "State=UP"});
  reach(job, "completed");
}

TEST_F(SlurmMissedStart, GrpSubmitJobsIsWaitedOut) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("account", "physics", "GrpSubmitJobs=1");
  const std::string other = slurm->run({"setpriv", "--reuid", ordinary_account, "--regid", ordinary_account,
                                        "--clear-groups", "sbatch", "--parsable", "--hold", "--wrap=true"});
  federate(quick_agent_settings, "[policy.scheduler]\nmax-misses = 1\n");
  const std::string job = submit(job_of("1m", "nodes: 1, command: 'true'"));
  until("the limit to be met",
        [&] { return history_of(show(job)).find("AssocGrpSubmitJobsLimit") != std::string::npos; });
  slurm->run({"scancel", other});
  reach(job, "completed");
}

using FluxMissedStart = FluxSite;

TEST_F(FluxMissedStart, AJobWaitsForAStoppedQueueThatSharesItsNodes) {
  flux.emplace("[policy.jobspec.defaults.system]\nqueue = 'day'\n[queues.day]\n[queues.night]\n");
  flux->run({"queue", "start", "day"});
  federate();
  const std::string job = submit(coupled_job_of("1m", "nodes: 1, partition: night, command: 'true'"));
  await_reason(job, "stopped");
  reach(submit(job_of("1m", "nodes: 1, command: 'true'")), "completed");
  EXPECT_EQ(federation->state(job), "pending");

  flux->run({"queue", "start", "night"});
  expect_first_try(job);
}

}  // namespace
}  // namespace tutti::test

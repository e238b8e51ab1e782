// Slurm's accounts and Tutti's tell the truth about a job, and agree.
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

class SlurmAccounts : public SlurmSite {
 protected:
  void SetUp() override {
    SlurmSite::SetUp();
    if (!IsSkipped()) slurm.emplace(SlurmClusterOptions{.accounting = true});
  }

  // Once Slurm has recorded the end of the job's part.
  std::string sacct(const Value& job, const std::string& fields) {
    const std::string id = native_id_of(job);
    const auto read = [&](const std::string& format) {
      return slurm->run({"sacct", "--allocations", "--noheader", "--parsable2", "-j", id, "-o", format});
    };
    until("the record of its end", [&] { return read("End").starts_with("1"); });
    return read(fields);
  }
};

TEST_F(SlurmAccounts, ACancelledJobIsCancelledAndHasItsUsersName) {
  federate();
  const std::string job = submit(job_of("5m", "nodes: 1, command: sleep 600", "name: tides"));
  reach(job, "running");
  federation->ok({"cancel", job});
  const Value ended = reach(job, "cancelled");
  EXPECT_THAT(sacct(ended, "State"), testing::StartsWith("CANCELLED"));
  EXPECT_THAT(sacct(ended, "JobName"), HasSubstr("tides"));
  EXPECT_EQ(sacct(ended, "User,Account"), std::string(ordinary_account) + "|physics");
}

TEST_F(SlurmAccounts, AJobThatRanOutOfTimeIsATimeout) {
  federate();
  EXPECT_EQ(sacct(reach(submit(job_of("5s", "nodes: 1, command: sleep 600")), "timeout"), "State"),
            "TIMEOUT");
}

// The command ends at once, so nearly all that Slurm charges is the wait.
TEST_F(SlurmAccounts, UsageIncludesTheWaitAtTheBarrier) {
  federate("start-early = '30s'\npoll-interval = '2s'\n");
  const double charged =
      std::stod(sacct(reach(submit(job_of("1m", "nodes: 1, command: 'true'")), "completed"), "CPUTimeRAW"));
  const Value usage = federation->query_json({"usage"});
  ASSERT_THAT(usage.items, testing::SizeIs(1));
  EXPECT_NEAR(usage.items.front().at("core_hours").as_number() * 3600, charged, charged / 2);
}

}  // namespace
}  // namespace tutti::test

// A job that the site's stated limits would never let start is refused at submission, with the cause.
#include <regex>

#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

constexpr const char* one_node = "nodes: 1, command: 'true'";
constexpr const char* two_nodes = "nodes: 2, command: 'true'";

class SlurmRefusal : public SlurmSite {
 protected:
  // The job's limit at the site is longer than its duration, so the longest time itself is too long.
  void expect_advice_that_works(const std::string& longest) {
    const std::string refusal = refusal_of(job_of(longest, one_node));
    std::smatch advice;
    ASSERT_TRUE(std::regex_search(refusal, advice, std::regex(R"(((\d+[hms])+) would fit)"))) << refusal;
    expect_first_try(submit(job_of(advice[1], one_node)));
  }
};

TEST_F(SlurmRefusal, AUserWithNoAssociation) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  remove_association();
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", one_node)), HasSubstr("association"));
}

TEST_F(SlurmRefusal, AnUnknownAccountOrQos) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", "nodes: 1, account: alchemy, command: 'true'")), HasSubstr("alchemy"));
  EXPECT_THAT(refusal_of(job_of("1m", "nodes: 1, qos: golden, command: 'true'")), HasSubstr("golden"));
  EXPECT_EQ(output_of(submit(job_of("1m", "nodes: 1, account: physics, qos: normal, command: id -un"))),
            ordinary_account);
}

TEST_F(SlurmRefusal, AJobOverTheLimitsOfItsQos) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("qos", "normal", "MaxWall=10");
  modify("qos", "normal", "MaxTRES=node=1");
  federate();
  EXPECT_THAT(refusal_of(job_of("1h", one_node)), HasSubstr("QOSMaxWallDurationPerJobLimit"));
  EXPECT_THAT(refusal_of(job_of("1m", two_nodes)), HasSubstr("QOSMaxNodePerJobLimit"));
  expect_advice_that_works("10m");
}

TEST_F(SlurmRefusal, AJobOverTheLimitsOfItsAssociation) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("account", "physics", "MaxWall=10");
  modify("user", ordinary_account, "MaxTRES=cpu=4");
  federate();
  EXPECT_THAT(refusal_of(job_of("1h", one_node)), HasSubstr("AssocMaxWallDurationPerJobLimit"));
  EXPECT_THAT(refusal_of(job_of("1m", two_nodes)), HasSubstr("AssocMaxCpuPerJobLimit"));
}

TEST_F(SlurmRefusal, PartsThatAreOverALimitOnlyTogether) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  slurm->run({"sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxJobsPerUser=1"});
  federate();
  EXPECT_THAT(
      refusal_of(job_of("1m", one_node) + "  - {name: b, cluster: east, nodes: 1, command: 'true'}\n"),
      HasSubstr("2 jobs at once"));
}

TEST_F(SlurmRefusal, CoresThatNeedMoreNodesTogetherThanAGroupMayHave) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  modify("qos", "normal", "GrpTRES=node=1");
  federate();
  const auto pair_of = [&](const std::string& cores) {
    const std::string part = "cores: " + cores + ", command: 'true'";
    return job_of("1m", part) + "  - {name: b, cluster: east, " + part + "}\n";
  };
  EXPECT_THAT(refusal_of(pair_of("3")), HasSubstr("2 nodes at once"));
  expect_first_try(submit(pair_of("2")));
}

TEST_F(SlurmRefusal, StagesWithNoTimeForTheEpilogBetweenThem) {
  slurm.emplace(SlurmClusterOptions{.scripts = {{"Epilog", "sleep 20"}}});
  federate();
  const auto stages = [&](const std::string& offset) {
    return job_of("10m", "nodes: 2, duration: 1m, command: 'true'") +
           "  - {name: b, cluster: east, nodes: 1, command: 'true', offset: " + offset + "}\n";
  };
  EXPECT_THAT(refusal_of(stages("1m")), HasSubstr("a gap of 1m"));
  reach(submit(stages("2m")), "reserved");
}

TEST_F(SlurmRefusal, AJobOfExactlyMaxTimeIsToldWhatWouldFit) {
  slurm.emplace(SlurmClusterOptions{.partition = "MaxTime=5"});
  federate();
  expect_advice_that_works("5m");
}

TEST_F(SlurmRefusal, FewerNodesThanMinNodes) {
  slurm.emplace(SlurmClusterOptions{.partition = "MinNodes=2"});
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", one_node)), HasSubstr("PartitionNodeLimit"));
  reach(submit(job_of("1m", two_nodes)), "reserved");
}

TEST_F(SlurmRefusal, AnAccountThatThePartitionDoesNotAllow) {
  slurm.emplace(SlurmClusterOptions{.accounting = true});
  slurm->run({"sacctmgr", "-i", "add", "account", "chemistry"});
  slurm->run({"scontrol", "update", "PartitionName=main", "AllowAccounts=chemistry"});
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", one_node)), AllOf(HasSubstr("physics"), HasSubstr("main")));
}

TEST_F(SlurmRefusal, MoreMemoryThanMaxMemPerNode) {
  slurm.emplace(SlurmClusterOptions{.partition = "MaxMemPerNode=800 DefMemPerNode=800",
                                    .settings = {{"SelectTypeParameters", "CR_Core_Memory"}}});
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", "nodes: 1, memory-per-node: 900M, command: 'true'")),
              HasSubstr("MaxMemPer"));
}

TEST_F(SlurmRefusal, MoreCoresThanCoreSpecCountLeaves) {
  slurm.emplace(SlurmClusterOptions{.nodes = 1, .node = "CoreSpecCount=1"});
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", "cores: 4, command: 'true'")), HasSubstr("core"));
  expect_first_try(submit(job_of("1m", "cores: 3, command: 'true'")));
}

using FluxRefusal = FluxSite;

TEST_F(FluxRefusal, AJobOutsideTheLimitsOnItsSize) {
  flux.emplace(R"(
[resource]
noverify = true
norestrict = true
config = [{hosts = "n[0-1]", cores = "0-3", gpus = "0-1"}]
[policy.limits.job-size]
max = {ncores = 6, ngpus = 1}
min = {ncores = 2}
)");
  federate();
  EXPECT_THAT(refusal_of(job_of("1m", "cores: 7, command: 'true'")), HasSubstr("ncores"));
  EXPECT_THAT(refusal_of(job_of("1m", "cores: 2, gpus: 2, command: 'true'")), HasSubstr("ngpus"));
  EXPECT_THAT(refusal_of(job_of("1m", "cores: 1, command: 'true'")), HasSubstr("min"));
  expect_first_try(submit(job_of("1m", "cores: 2, command: 'true'")));
}

}  // namespace
}  // namespace tutti::test

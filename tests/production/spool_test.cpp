// A small spool at a real site, with jobs that run as an ordinary account.
#include "tests/federation/small_disk.hpp"
#include "tests/site_fixture/site_test.hpp"

namespace tutti::test {
namespace {

using SlurmSpool = SlurmSite;

TEST_F(SlurmSpool, AFloodFromEveryNodeIsCutAndAFullDiskStopsNoEnding) {
  if (!SmallDisk::is_possible()) GTEST_SKIP() << "only root can mount a small disk";
  const SmallDisk disk(14);  // about half of which is for the copy of the shepherd
  slurm.emplace();
  SiteTest::federate(
      slurm->source(),
      {.start = false, .agent_settings = {{"east", quick_agent_settings}}, .mapped = {"east"}});
  federation->replace("agents/east.toml", "../east-spool", disk.path() / "spool");
  federation->start();
  const std::string job =
      submit(job_of("5m",
                    "nodes: 2, launch: per-node, command: 'echo first; seq 2000000; echo last; "
                    "until test -e finish; do sleep 0.1; done'"));
  const auto log = [&] { return federation->ok({"logs", job}); };
  until("the flood's end", [&] { return log().ends_with("last\n"); });
  const std::string kept = log();
  EXPECT_NE(kept.find("bytes of output are left out"), std::string::npos);
  EXPECT_GT(std::filesystem::space(disk.path()).available, 4U << 20);

  disk.fill();
  EXPECT_THAT(federation->tutti({"update", job, "--duration", "10m"}).errors, HasSubstr("No space left"));
  federation->write("work/finish", "");
  reach(job, "completed");
  until("an empty cluster", [&] { return slurm->is_empty(); });
}

}  // namespace
}  // namespace tutti::test

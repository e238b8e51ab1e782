// What is said to Slurm and read from it. tests/slurm has the same against a real cluster.
#include <gmock/gmock.h>

#include "agent/backends/slurm/listings.hpp"
#include "agent/backends/slurm/sbatch.hpp"
#include "tests/sites/rig.hpp"

namespace tutti::agent {
namespace {

using testing::IsSupersetOf;

Time at(std::int64_t seconds) { return Time{Seconds{seconds}}; }

std::vector<SiteLoad> loads_in(const Survey& survey) {
  std::vector<SiteLoad> loads;
  loads.reserve(survey.load.size());
  for (const Survey::Load& entry : survey.load) loads.push_back(entry.load);
  return loads;
}

SlurmListings two_nodes() {
  SlurmListings listings("ab", at(1000));
  listings.read_nodes(
      "n1|all*|up|infinite|1-infinite|idle|1|4|100|(null)|(null)\nn2|all*|up|infinite|1-infinite|idle|1|4|"
      "100|(null)|(null)\n");
  return listings;
}

TEST(SlurmListings, ReadNodesAndPartitions) {
  SlurmListings listings("ab", at(0));
  listings.read_nodes(
      "g1|gpu|up|1-12:00:00|1-8|mixed+planned|2|16|256000|gpu:a100:4(S:0,1),gpu:v100:2,mps:200|ib,big\n"
      "g1|debug*|up|30:00|1|mixed+planned|2|16|256000|gpu:a100:4(S:0,1),gpu:v100:2,mps:200|ib,big\n"
      "n1|debug*|up|30:00|1|idle+drain|1|4|100|(null)|(null)\n"
      "n2|debug*|up|30:00|1|idle+powered_down|1|4|100|(null)|(null)\n"
      "n3|shut|down|infinite|1-infinite|idle|1|4|100|(null)|(null)\n");
  const Survey survey = listings.finish();
  EXPECT_EQ(survey.cluster.nodes.at(0), (NodeSpec{"g1", 0, 2, "0-31", "0-5", 256000, {"ib", "big"}}));
  EXPECT_THAT(
      survey.cluster.partitions,
      testing::ElementsAre(PartitionSpec{"debug", "0-2", Seconds{1800}, 1},
                           PartitionSpec{"gpu", "0", std::chrono::hours{36}, 8}, PartitionSpec{"shut", "3"}));
  EXPECT_EQ(survey.default_partition, "debug");
  EXPECT_THAT(loads_in(survey), testing::ElementsAre(SiteLoad{"1,3", {}, true}));
}

TEST(SlurmListings, PadJobsAndSkipThoseWithNoPlan) {
  SlurmListings listings = two_nodes();
  listings.read_jobs(
      "1|RUNNING|500|2000|n1|(null)\n2|RUNNING|100|900|n2|(null)\n3|PENDING|3000|4000||n[1-2]\n4|PENDING|N/"
      "A|N/A||(null)\n",
      Seconds{60});
  EXPECT_THAT(loads_in(listings.finish()),
              testing::ElementsAre(SiteLoad{"0", {at(500), at(2060)}}, SiteLoad{"1", {at(100), at(1060)}},
                                   SiteLoad{"0-1", {at(3000), at(4060)}}));
  EXPECT_EQ(
      read_overrun("KillOnBadExit = 1\nKillWait                = 30 sec\nOverTimeLimit           = 2 min\n"),
      Seconds{180});
}

TEST(SlurmListings, TellOwnReservationsFromTheSitesAndForeseeRepeats) {
  SlurmListings listings = two_nodes();
  listings.read_reservations(
      "ReservationName=tutti-ab-7-2-0 StartTime=10 EndTime=20 Nodes=n1 Flags=\n"
      "ReservationName=licences StartTime=10 EndTime=20 Nodes=(null) Flags=ANY_NODES\n"
      "ReservationName=tutti-cd-7-2-0 StartTime=30 EndTime=40 Nodes=n2 Flags=DAILY,PURGE_COMP=2 NodeName=n2 "
      "CoreIDs=0\n");
  listings.read_own_jobs(
      "5|PENDING|N/A|N/A||1000|tutti-ab-7-2-0|tutti-ab-7-2-0\n6|PENDING|N/A|N/"
      "A||1000|tutti-ab-8-1-0|tutti-ab-8-1-0\n");
  const Survey survey = listings.finish();
  ASSERT_EQ(survey.reservations.size(), 1U);
  EXPECT_EQ(survey.reservations[0].id, (PartId{{JobId{7}, Attempt{2}}, 0}));
  EXPECT_THAT(loads_in(survey),
              IsSupersetOf({SiteLoad{"1", {at(30), at(40)}}, SiteLoad{"1", {at(86430), at(86440)}}}));
  EXPECT_EQ(survey.jobs.at(0).state, NativeJob::State::queued);
  EXPECT_EQ(survey.jobs.at(1).state, NativeJob::State::stranded);
}

TEST(SlurmListings, ARowThatCannotBeReadVoidsTheSurvey) {
  EXPECT_THROW(two_nodes().read_jobs("1|RUNNING|500\n", Seconds{0}), SiteError);
  EXPECT_THROW(SlurmListings("ab", at(0)).read_nodes(""), SiteError);
}

std::vector<std::string> sbatch_for(const ContractPart& part) {
  return sbatch_command({.part = part, .needs = needs_of(part), .limit = Seconds{61}}, "ab");
}

TEST(Sbatch, AsksForSharedCoresInTheShapeOfTheTasks) {
  ContractPart part = test::shell_part("", at(0), "");
  part.demand.request = shared_cores(8, 2);
  part.launch.cores_per_task = 4;
  EXPECT_THAT(sbatch_for(part),
              IsSupersetOf({"--ntasks=2", "--cpus-per-task=4", "--gpus=2", "--time=2", "--no-requeue"}));
  EXPECT_THAT(sbatch_for(part), testing::Not(testing::Contains("--exclusive")));
}

TEST(Sbatch, KeepsAUsersTextInsideItsOwnOption) {
  ContractPart part = test::shell_part("", at(0), "");
  part.launch.account = "x --uid=0";
  part.launch.sbatch_options = {{"comment", "a\n#SBATCH --reservation=theirs"}, {"overcommit", ""}};
  EXPECT_THAT(sbatch_for(part), IsSupersetOf({"--account=x --uid=0",
                                              "--comment=a\n#SBATCH --reservation=theirs", "--overcommit"}));
  for (const Variables& barred : {Variables{{"uid", "0"}}, Variables{{"comment", ""}}}) {
    part.launch.sbatch_options = barred;
    EXPECT_THROW(sbatch_for(part), SiteError);
  }
}

}  // namespace
}  // namespace tutti::agent
